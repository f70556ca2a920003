"""Finds what the compiler lacks by trying it."""

from collections.abc import Iterator

from shaderbuild.project import Project
from shaderbuild_frontend_hlsl import dxc, locate, pipeline, version

_EMPTY = b"[numthreads(1, 1, 1)] void main() {}"
_EVALUATE = b"float4 main(float4 v : V) : SV_Target { return EvaluateAttributeCentroid(v); }"
_HEAP = (
    b"[numthreads(1, 1, 1)] void main() { RWBuffer<uint> b = ResourceDescriptorHeap[0]; b[0] = 1; }"
)


def examine(project: Project) -> Iterator[tuple[str, str]]:
    found = pipeline.compiler(project)
    locate.check_carried(found.path)
    compiler = dxc.load(found.path)

    def builds(text: bytes, *args: str) -> bool:
        return compiler.compile(text, args).ok

    yield "compiler", f"DXC {version.of(found, project.files.digest(found.path))}"
    yield "library", found.path
    yield "from", found.origin
    if found.origin == locate.FALLBACK:
        yield "", "for a current one, run `shaderbuild toolchain install`,"
        yield "", f"or set SHADERBUILD_DXC to a {locate.LIBRARY} of your own"
    models = [minor for minor in range(16) if builds(_EMPTY, "-T", f"cs_6_{minor}")]
    yield (
        "models",
        f"6.0 to 6.{models[-1]}" if models else "none: it cannot compile an empty shader",
    )
    if not any(compiler.compile(_EMPTY, ["-T", "cs_6_0"]).data[4:20]):
        yield "lacks", f"signing ({locate.SIGNER}), so shaderbuild signs DXIL itself"
    if not builds(_EMPTY, "-T", "cs_6_0", "-spirv"):
        yield "lacks", "SPIR-V: use the Vulkan SDK's DXC, or a release from GitHub"
        return
    if not builds(_EVALUATE, "-T", "ps_6_0", "-spirv"):
        yield "lacks", "EvaluateAttribute* for SPIR-V"
    if not builds(_HEAP, "-T", "cs_6_6", "-spirv"):
        yield "lacks", "ResourceDescriptorHeap for SPIR-V"
