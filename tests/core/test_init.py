"""`init` on the habits of real engines."""

import tomllib

from shaderbuild_frontend_hlsl import messages

KERNEL = "[numthreads(1, 1, 1)] void {}() {{ {} }}\n"


def initialised(project, files):
    project.write(files).run("init")
    text = (project.root / "shaderbuild.toml").read_text()
    project.build("--target", "dxil")
    return text, {(e["source"], e["entry"], *e["defines"].items()) for e in project.index()}


def test_defines_are_guessed_from_what_is_missing(project):
    header = """
        #ifndef COMMON
        #define COMMON
        #if defined(RAYS) && LEVEL == 2
        RWBuffer<uint> Hits;
        #endif
        #ifdef WRITES
        RWBuffer<uint> Out;
        RWBuffer<uint> Log;
        #else
        Buffer<uint> Log;
        #endif
        #endif
    """
    passes = "#if DOWN\n{0}#elif defined(UP)\n{0}#endif\n".format(KERNEL.format("go", ""))
    text, built = initialised(
        project,
        {
            "common.hlsli": header,
            "bloom.hlsl": passes,
            "trace.hlsl": '#include "common.hlsli"\n' + KERNEL.format("go", "Out[0] = Hits[0];"),
            "log.hlsl": '#include "common.hlsli"\n' + KERNEL.format("go", "Log[0] = 1;"),
            "broken.hlsl": '#include "common.hlsli"\n' + KERNEL.format("go", "Out[0] = nope;"),
        },
    )
    assert {(source, *sorted(defines)) for source, _, *defines in built} == {
        ("bloom.hlsl", ("DOWN", "1")),
        ("bloom.hlsl", ("UP", "1")),
        ("log.hlsl", ("LEVEL", "2"), ("RAYS", "1"), ("WRITES", "1")),
        ("trace.hlsl", ("LEVEL", "2"), ("RAYS", "1"), ("WRITES", "1")),
    }
    assert text.count("# Defines guessed") == 2 and '# source = "broken.hlsl"' in text


def test_entry_points_are_told_from_helpers_and_listed_by_source(project):
    forks = """
        #ifdef INDIRECT
        float4 main_vs(uint id : SV_VertexID) : SV_Position {
        #elif defined(GRASS)
        float4 main_vs(uint id : SV_InstanceID) : SV_Position {
        #if WIND
        id += 1;
        #endif
        #else
        float4 main_vs(uint id : ID) : SV_Position {
        #endif
            return id;
        }
    """
    text, built = initialised(
        project,
        {
            "a_field.hlsl": KERNEL.format("Clear", "") + KERNEL.format("Fill", ""),
            "b_field.hlsl": KERNEL.format("Clear", "") + KERNEL.format("Fill", ""),
            "common.hlsl": "float compute_fog() { return 1; } float unpack_vertex(uint v) { return v; }",
            "forks.hlsl": forks,
        },
    )
    assert "#" not in text and len(built) == 5
    assert tomllib.loads(text)["shader"] == [
        {
            "source": ["a_field.hlsl", "b_field.hlsl"],
            "stage": "compute",
            "entry": ["Clear", "Fill"],
        },
        {"source": "forks.hlsl", "stage": "vertex", "entry": "main_vs"},
    ]


def test_a_header_that_is_named_like_a_shader_is_none(project):
    files = {
        "common.hlsl": '#pragma once\n#include "common_vertex.hlsl"',
        "common_vertex.hlsl": '#include "common.hlsl"\nstruct Vertex { float3 at; };',
        "blur.hlsli": '#include "common.hlsl"\n' + KERNEL.format("main", ""),
        "blurCS.hlsl": '#include "blur.hlsli"',
        "wideCS.hlsl": '#include "blurCS.hlsl"',
    }
    text, built = initialised(project, files)
    assert "common" not in text and built == {("blurCS.hlsl", "main"), ("wideCS.hlsl", "main")}


def test_several_shadermake_configs_keep_their_outputs_apart(project):
    sample = {"s.cfg": "s.hlsl -T cs", "s.hlsl": KERNEL.format("main", "")}
    initialised(project, {f"{at}/{name}": sample[name] for at in "ab" for name in sample})
    assert {entry["path"] for entry in project.index()} == {"dxil/a/s.dxil", "dxil/b/s.dxil"}


def test_the_validator_s_error_is_shown_once():
    error = "Function: {0}: error: Opcode WaveMatch not valid in shader model lib_6_3.\n"
    note = "note: at '%2 = call @dx.op.waveMatch' in block '#0' of function '{0}'.\n"
    (only,) = messages.parse("".join((error + note).format(name) for name in "ab"))
    assert "shader_model" in only.help


def test_errors_that_dxc_leaves_unexplained_get_help(project):
    manifest = '[[shader]]\nsource = "a.hlsl"\nstage = "cs"\nentry = ["main", "other"]\n'
    source = KERNEL.format("main", "uint i = 0; (void)i;")
    summary = project.write({"shaderbuild.toml": manifest, "a.hlsl": source}).build(status=1)
    found = {item["message"]: item["help"] for item in summary.diagnostics}
    assert "`entry`" in found.pop("missing entry point definition")
    assert found == {
        "DXC cannot translate this to SPIR-V: CStyleCastExpr 'void' <ToVoid>": "remove the `(void)` cast"
    }
