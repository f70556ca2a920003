"""Headers and blobs, chosen in the manifest."""

import pytest

from engines.formats import COLLIDING, SOURCES, array_in, blob_entries

TINTS = """
[[shader]]
source = "post/tint_ps.hlsl"
stage = "ps"
variants = { A1 = [0, 1], A = [0, 1] }
"""


def with_options(project, options, shaders=TINTS):
    return project.write(SOURCES | {"shaderbuild.toml": f"[project]\n{options}\n{shaders}"})


def test_a_header_holds_the_binary_under_a_templated_symbol(project, tmp_path):
    options = 'targets = ["dxil"]\nheader = "CompiledShaders/{stem}.h"\nsymbol = "g_p{stem}"'
    with_options(project, options, '[[shader]]\nsource = "flat_ps.hlsl"\nstage = "ps"').build()
    header = project.out / "CompiledShaders/flat_ps.h"
    assert array_in(header, "g_pflat_ps", tmp_path) == project.binary()


def test_a_defines_value_stays_in_its_comment(project, tmp_path):
    shaders = r"""
        [[shader]]
        source = "flat_ps.hlsl"
        stage = "ps"
        variants = { NOTE = ["é */\n#error escaped ??/"] }
    """
    with_options(project, 'targets = ["spirv"]\nheader = "a.h"\nsymbol = "a"', shaders).build()
    assert array_in(project.out / "a.h", "a", tmp_path) == project.binary()


def test_blobs_list_variants_in_order_with_keys_sorted_by_name(project, tmp_path):
    with_options(project, 'blob = "{stem}.{target}.bin"\nblob_header = "all.h"').build()
    for target in ("dxil", "spirv"):
        blob = (project.out / f"tint_ps.{target}.bin").read_bytes()
        assert blob_entries(blob) == [
            (f"A={a} A1={b}", project.binary(target=target, defines={"A": a, "A1": b}))
            for b in "01"
            for a in "01"
        ]
        assert array_in(project.out / "all.h", f"g_tint_ps_main_{target}", tmp_path) == blob


def test_a_blob_is_whole_or_stays_as_it_was(project):
    options = 'targets = ["spirv"]\nblob = "t.bin"\npack = "t.pack"\npublish = { binary = false }'
    with_options(project, options)
    broken = "#if A && A1\n#error no\n#endif\nfloat4 tint() { return 0.25; }"
    project.write({"post/tint.hlsli": broken}).build(status=1)
    assert not {"t.bin", "t.pack"} & project.outputs().keys()
    project.write(SOURCES).build()
    good = {name: project.outputs()[name] for name in ("t.bin", "t.pack")}
    project.write({"post/tint.hlsli": broken}).build(status=1)
    assert good.items() <= project.outputs().items()
    project.edit("post/tint.hlsli", "#error no", "")
    assert {"t.bin", "t.pack"} <= set(project.build().changed)
    assert not [name for name in project.outputs() if name.endswith(".spv")]
    project.assert_as_clean()


def test_a_check_across_targets_holds_the_package_back(project):
    source = "cbuffer C { %s float b; };\nfloat4 main() : SV_Target { return b; }"
    with_options(project, 'pack = "t.pack"', '[[shader]]\nsource = "c.hlsl"\nstage = "ps"')
    project.write({"c.hlsl": source % "float4 a;"}).build()
    good = project.outputs()["t.pack"]
    failed = project.write({"c.hlsl": source % "float a[2];"}).build(status=1)
    assert [found["code"] for found in failed.diagnostics] == ["layout-mismatch"]
    assert project.outputs()["t.pack"] == good
    project.edit("shaderbuild.toml", "[project]", '[project]\nlayout = "dx"')
    assert "t.pack" in project.build().changed


def test_a_failed_check_keeps_a_header_unwritten(project):
    shaders = '[[shader]]\nsource = "c.hlsl"\nstage = "ps"'
    with_options(project, 'targets = ["spirv"]\nheader = "c.h"', shaders)
    project.write({"c.hlsl": COLLIDING}).build(status=1)
    assert "c.h" not in project.outputs()


def test_packages_are_cached_and_follow_the_manifest(project):
    with_options(project, 'targets = ["spirv"]\nblob = "old.bin"').build()
    project.edit("shaderbuild.toml", "old.bin", "new.bin")
    assert project.stages_run() == []
    assert "old.bin" not in project.outputs()
    project.edit("shaderbuild.toml", "A = [0, 1]", "A = [1]")
    assert project.stages_run() == ["blob"]
    (project.out / "new.bin").unlink()
    assert project.build().changed == ["new.bin"]
    keys = [key for key, _ in blob_entries(project.outputs()["new.bin"])]
    assert keys == ["A=1 A1=0", "A=1 A1=1"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ('blob = "{stem}.bin"', "could not be told apart: add a field to `blob`"),
        ('header = "a.h"\nsymbol = "a"', "could not be told apart: add a field to `symbol`"),
        ('header = "a"\npack = "A"', "`header` and `pack` have one output name"),
        ('output = "{hash}.{ext}"\nheader = "{hash}.{ext}"', "tint_ps.hlsl and `header` have one"),
        ('pack = "../a"', "`pack`: `../a` is no plain name"),
        ('header = "a.h"\nsymbol = "2{hash}{target}"', "is no C name"),
        ('header = "a.h"\nsymbol_type = "int x; char"', "`symbol_type` must name a C type"),
        ('header = "a.h"\nsymbol_type = "uint32_t"', "must name a C type of one byte"),
        ('pack = "Index.json"', "`Index.json` is no plain name"),
        ('pack = "a"\npack_alignment = 24', "must be a power of two"),
    ],
)
def test_bad_templates_are_refused(project, options, message):
    assert message in with_options(project, options).run("build", status=2).stderr
