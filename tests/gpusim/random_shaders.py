"""Seeded random compute shaders whose results every conforming driver must agree on."""

import random

THREADS, GROUPS, OUTPUTS = 24, 3, 5
VARIABLES = "abcd"

_BINARY = [
    *(f"({{}} {op} {{}})" for op in "+ - * & | ^ << >>".split()),
    "({} / ({} | 1))",
    "({} % ({} % 97 + 1))",
    "uint(int({}) / int({} % 50 + 2))",
    "uint(int({}) >> {})",
    "uint(min(int({}), int({})))",
    "max({}, {})",
    "uint((uint64_t({}) * {}) >> 29)",
    # Floats hold small whole numbers or halves, so that no result depends on rounding.
    "uint(int(floor(float({} & 255) * 0.5 - float({} & 63))))",
    "uint(dot(float2({} & 15, {} & 31), float2(3, 5)))",
    "uint(round(clamp(float({} & 63) * 0.5, 2, float({} & 15) + 4)))",
]
_UNARY = ["countbits({})", "reversebits({})", "firstbithigh({})", "firstbitlow({})", "(~{})"]
_WAVE = [
    *(f"{name}({{}})" for name in "WaveActiveSum WaveActiveMax WaveActiveBitXor".split()),
    *(f"{name}({{}})" for name in "WavePrefixSum WaveReadLaneFirst".split()),
    *(f"{name}({{}} & 1)" for name in "WaveActiveCountBits WavePrefixCountBits".split()),
    "WaveActiveBallot({} & 2).x",
]


class _Writer:
    def __init__(self, seed, waves):
        self.random, self.waves, self.loops = random.Random(seed), waves, 0

    def value(self, depth=2):
        pick = self.random.choice
        if not depth or self.random.random() < 0.15:
            return pick([*VARIABLES, *VARIABLES, f"Src[({pick(VARIABLES)} + id) % 64]", "id"])
        inner = [self.value(depth - 1) for _ in range(2)]
        forms = [*_BINARY, *_UNARY, "own[{} & 3]", f"lds[{{}} % {THREADS}]"]
        forms += [f"({{}} ^ {self.random.getrandbits(32)}u)", f"({self.test(0)} ? {{}} : {{}})"]
        return pick(forms).format(*inner)

    def test(self, depth=1):
        form = self.random.choice(["{} < {}", "int({}) >= int({})", "({} & 3) != ({} & 3)"])
        return form.format(self.value(depth), self.value(depth))

    def block(self, depth, in_loop=False):
        return "\n".join(self.statement(depth, in_loop) for _ in range(self.random.randint(1, 3)))

    def statement(self, depth, in_loop):
        pick, name = self.random.choice, self.random.choice(VARIABLES)
        kinds = ["set", "set", "array", "atomic", *["wave"] * 2 * self.waves, *["leave"] * in_loop]
        match pick(kinds + ["if", "if", "loop", "switch"] * 2 * (depth > 0)):
            case "set":
                return f"{name} += {self.value()};"
            case "array":
                return f"own[{self.value(1)} & 3] ^= {self.value()};"
            case "atomic":
                return f"InterlockedAdd(Sums[{self.value(1)} & 7], {self.value(1)});"
            case "wave":
                return f"{name} += {pick(_WAVE).format(self.value(1))};"
            case "leave":
                return f"if ({self.test()}) {pick(['break', 'continue'])};"
            case "if":
                arms = [self.block(depth - 1, in_loop) for _ in range(2)]
                return f"if ({self.test()}) {{\n{arms[0]}\n}} else {{\n{arms[1]}\n}}"
            case "switch":
                arms = [
                    f"{label}: {self.block(depth - 1)} break;"
                    for label in ("case 0", "case 2", "default")
                ]
                return f"switch ({self.value(1)} & 3) {{\n{' '.join(arms)}\n}}"
        self.loops += 1
        n, body = f"n{self.loops}", self.block(depth - 1, True)
        return f"for (uint {n} = {self.value(1)} & 3; {n} < 5; ++{n}) {{\n{name} += {n}; {body}\n}}"


def generate(seed, waves):
    writer = _Writer(seed, waves)
    phases = "".join(
        f"GroupMemoryBarrierWithGroupSync(); lds[lane] = {name}; GroupMemoryBarrierWithGroupSync();"
        f"\n{writer.block(3)}\n"
        for name in "ab"
    )
    results = [*VARIABLES, "own[0] ^ own[1] ^ own[2] ^ own[3]"]
    stores = "".join(f"Dst[{OUTPUTS} * id + {n}] = {each};" for n, each in enumerate(results))
    return f"""
        StructuredBuffer<uint> Src : register(t0);
        RWStructuredBuffer<uint> Dst : register(u1);
        RWStructuredBuffer<uint> Sums : register(u2);
        groupshared uint lds[{THREADS}];
        [numthreads({THREADS}, 1, 1)]
        void main(uint id : SV_DispatchThreadID, uint lane : SV_GroupIndex) {{
          uint a = Src[id % 64], b = Src[63 - lane], c = id, d = Src[7], own[4] = {{a, b, c, 1}};
          {phases}
          {stores}
          InterlockedAdd(Sums[0], Src[0]);
        }}"""
