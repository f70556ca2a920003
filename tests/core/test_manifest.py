import os
import sys

import pytest

from harness import STARTER
from samples import BOTH, PROJECT, pixel, shader, two_shaders

PLAIN = pixel("x", "")


def test_the_example_builds_and_then_has_no_work(project):
    first = project.copy(STARTER).build()
    assert first.compiled == first.artifacts == len(project.index())
    assert first.diagnostics == []
    for entry in project.index():
        magic = b"DXBC" if entry["target"] == "dxil" else b"\x03\x02\x23\x07"
        assert (project.out / entry["path"]).read_bytes()[:4] == magic
    again = project.build()
    assert (again.compiled, again.changed) == (0, [])


def test_variants_axes_lists_and_exclusions(project):
    axes = 'variants = { A = [0, 1], B = ["x", false] }\nexclude = [{ A = 1, B = "x" }]'
    listed = "variants = [{}, { C = true }]\ndefines = { D = 1.5 }"
    manifest = PROJECT + shader("a.hlsl", axes) + shader("b.hlsl", listed)
    project.write({"shaderbuild.toml": manifest, "a.hlsl": PLAIN, "b.hlsl": PLAIN})
    summary = project.build()
    assert [entry["defines"] for entry in project.index()] == [
        {"A": "0", "B": "x"},
        {"A": "0"},
        {"A": "1"},
        {"D": "1.5"},
        {"D": "1.5", "C": "1"},
    ]
    assert (summary.artifacts, summary.compiled) == (5, 1)  # all five are the same program


def test_options_layer_project_target_config_shader(project):
    manifest = """
        [project]
        targets = ["dxil"]
        defines = { A = 1, B = 1, C = 1, D = 1, E = 1 }
        [target.dxil]
        defines = { B = 2, C = 2, D = 2 }
        [config.tuned]
        defines = { C = 3, D = 3 }
        [[shader]]
        source = "a.hlsl"
        stage = "ps"
        defines = { D = 4 }
        variants = { E = [false] }
    """
    source = pixel("float4(A, B, C, D)", "#ifdef E\n#error E is defined\n#endif")
    project.write(
        {"shaderbuild.toml": manifest, "a.hlsl": source, "b.hlsl": pixel("float4(1,2,3,4)", "")}
    )
    project.build("--config", "tuned")
    (entry,) = project.index("tuned")
    expected = project.dxc("b.hlsl", "-T", "ps_6_6").data
    assert (project.out / "tuned" / entry["path"]).read_bytes()[20:] == expected[20:]
    assert not (project.out / "index.json").exists()


def test_stage_rules_entries_targets_and_name_templates(project):
    manifest = """
        [project]
        stages = { "*.vert" = "vs", "*_ps.hlsl" = "pixel" }
        output = "{target}/{dir}/{stem}_{entry}_{stage}.{ext}"
        [[shader]]
        source = ["**/*.vert", "**/*_ps.hlsl"]
        ignore = ["old_*"]
        targets = ["spirv"]
        [[shader]]
        source = "two.hlsl"
        stage = "compute"
        entry = ["one", "two"]
        targets = ["dxil"]
        variants = { N = [8] }
        output = "{entry}{N}.cso"
    """
    project.write(
        {
            "shaderbuild.toml": manifest,
            "sky/box.vert": "float4 main() : SV_Position { return 0; }",
            "sun_ps.hlsl": PLAIN,
            "old_ps.hlsl": "broken",
            "two.hlsl": "[numthreads(N,1,1)] void one() {} [numthreads(1,N,1)] void two() {}",
        }
    ).build()
    assert [entry["path"] for entry in project.index()] == [
        "spirv/sky/box_main_vertex.spv",
        "spirv/sun_ps_main_pixel.spv",
        "one8.cso",
        "two8.cso",
    ]


def test_a_filtered_build_leaves_the_rest_alone(project):
    project.write(two_shaders(BOTH)).build()
    before = project.outputs()
    project.edit("include/common.hlsli", "return x", "return 1 + x")
    summary = project.build("--only", "a.*", "--target", "spirv")
    path = project.artifact(source="a.hlsl", target="spirv")["path"]
    assert summary.artifacts == 1 and len(project.index()) == 4
    binaries = [name for name in before if name.endswith((".spv", ".dxil"))]
    assert [name for name in binaries if project.outputs()[name] != before[name]] == [path]
    assert project.build().compiled == 3
    project.assert_as_clean()


AXES = ", ".join(f"A{n} = [0, 1]" for n in range(60))
BAD = {
    "syntax": ("[project\n", "shaderbuild.toml:1:9"),
    "top-level key": ("include_dirs = []\n", "move it under [project]"),
    "key": ("[project]\ninclude_dir = []\n", "[project]: unknown key `include_dir`: did you mean `include_dirs`?"),
    "product": ('[[shader]]\nsource = "a.hlsl"\nstage = "ps"\npublish.binry = false', "`publish`: unknown product `binry`: did you mean `binary`?"),
    "type": ('[project]\nargs = "-Zi"\n', "[project]: `args`: expected `array`, got `str`"),
    "target": ("[target.spriv]\n", "did you mean `spirv`?"),
    "layout": ('[target.spirv]\nlayout = "std"\n', "[target.spirv]: `layout`: 'std' is not allowed; use"),
    "glob": (shader("nothing/*.hlsl"), "[[shader]] 1 (nothing/*.hlsl): `source` matches no file"),
    "stage": (shader("a.hlsl", stage="pixle"), "did you mean `pixel`?"),
    "no stage": ('[[shader]]\nsource = "a.hlsl"\n', "a.hlsl has no stage"),
    "one bracket": ('[shader]\nsource = "a.hlsl"\n', "two brackets"),
    "same name": (shader("a.hlsl", 'output = "x"'), "have one output name, x"),
    "same but for case": (shader("a.hlsl", 'variants = { A = ["x", "X"] }'), "one output name"),
    "outside": (shader("a.hlsl", 'output = "../{target}"'), "no plain name"),
    "field": (shader("a.hlsl", 'output = "{nmae}"'), "did you mean `name`?"),
    "exclude": (shader("a.hlsl", "variants = { A = [0] }\nexclude = [{ B = 0 }]"), "`B` is not in `variants`"),
    "too many": (shader("a.hlsl", f"variants = {{ {AXES} }}"), "the limit is 1,000,000"),
    "model": (shader("a.hlsl", 'shader_model = "5.0"'), '"6.0" and later'),
    "our flag": (shader("a.hlsl", 'args = ["-Fh", "x.h"]'), "remove `-Fh`"),
    "two words": (shader("a.hlsl", 'args = ["-HV 2018"]'), 'write "-HV", "2018"'),
    "backslash": (shader("dir\\a.hlsl"), "write folders with `/`"),
    "tab": (shader("dir\\two.hlsl"), "write folders with `/`"),
    "overwrites": ('[project]\nout = "."\n' + shader("a.hlsl", 'targets = ["dxil"]\noutput = "{name}"'), "would overwrite the source"),
    "out is a file": ('[project]\nout = "a.hlsl"\n', "`out` needs a folder"),
    "one folder": ('[config.a]\nout = "./build"\n', "`out` is taken"),
    "huge": ("[project]\ndefines = { A = 99999999999999999999 }\n", "`defines`: expected `int` <="),
    "compiler": ('[project]\ndxc = "none"\n' + shader("a.hlsl"), "`dxc` in the manifest names"),
}  # fmt: skip


@pytest.mark.parametrize(("manifest", "message"), BAD.values(), ids=BAD)
def test_a_bad_manifest_names_the_place_and_the_fix(project, manifest, message):
    project.env.pop("SHADERBUILD_DXC", None)
    done = project.write({"shaderbuild.toml": manifest, "a.hlsl": PLAIN}).run("build", status=2)
    assert message in done.stderr
    assert "shaderbuild.toml" in done.stderr or "manifest" in done.stderr


SAVED = {
    "bom and crlf": lambda text: b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode(),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "cp1252": lambda text: text.encode("cp1252"),
}


@pytest.mark.parametrize("sliced", ["true", "false"])
@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_files_as_windows_saves_them(project, save, sliced):
    files = two_shaders(f"{PROJECT}slice = {sliced}\n")
    twin = project.write(files).clean()
    twin.build()
    comment = {"toml": "# café “x”\n", "hlsl": "// café “x”\n", "lsli": "/* ° */\n"}
    project.write({name: save(comment[name[-4:]] + text) for name, text in files.items()}).build()
    assert project.outputs() == twin.outputs()


@pytest.mark.parametrize("sliced", ["true", "false"])
def test_paths_as_windows_users_write_them(project, sliced):
    manifest = f"[project]\nslice = {sliced}\ninclude_dirs = ['my incl\\déjà']\n"
    head = '#include "Sub\\COMMON.hlsli"\n#include "sub/common.hlsli"'
    project.write(
        {
            "shaderbuild.toml": manifest + "[[shader]]\nsource = 'ü ber\\*.hlsl'\nstage = 'ps'\n",
            "my incl/déjà/sub/common.hlsli": "#pragma once\nfloat2 f(float4 x) { return x; }\n",
            "ü ber/影.hlsl": pixel("f(x.xxxx).xyxy", head),
            "plain.hlsl": pixel("f(x.xxxx).xyxy", "float2 f(float4 x) { return x; }"),
        }
    )
    project.env |= {"LC_ALL": "C"}
    (warning,) = project.build().diagnostics
    assert (warning["file"], warning["line"]) == ("my incl/déjà/sub/common.hlsli", 2)
    assert project.binary(target="dxil")[20:] == project.dxc("plain.hlsl", "-T", "ps_6_6").data[20:]


@pytest.mark.skipif(os.name == "nt", reason="links need a privilege there")
def test_a_glob_survives_a_link_to_its_own_folder(project):
    project.write({"shaderbuild.toml": PROJECT + shader("**/*.hlsl"), "sub/a.hlsl": PLAIN})
    (project.root / "sub/loop").symlink_to("..")
    assert project.build().artifacts == 1


@pytest.mark.skipif(sys.platform != "linux", reason="needs links, and names that are not text")
def test_odd_folders_neither_break_nor_hide_sources(project):
    project.write({"shaderbuild.toml": PROJECT + shader("**/*.hlsl"), "a.hlsl": PLAIN})
    os.mkdir(bytes(project.root) + b"/d\xe9")
    (project.root / "later").symlink_to("../later")
    assert [project.build().artifacts for _ in range(2)] == [1, 1]
    assert project.write({"../later/b.hlsl": PLAIN}).build().artifacts == 2


def test_an_index_that_is_not_this_projects_is_refused(project):
    theirs = {"build/index.json": '{"artifacts": [{"path": "hero.png"}]}', "build/hero.png": "art"}
    project.write(two_shaders() | theirs)
    assert "is not shaderbuild's" in project.run("build", status=2).stderr
    assert (project.out / "hero.png").exists()
    project.write(two_shaders(PROJECT + 'out = "../bin"\n')).build()
    project.write(
        {f"../other/{k}": v for k, v in two_shaders(PROJECT + 'out = "../bin"\n').items()}
    )
    assert "belongs to the project at" in project.run("build", "../other", status=2).stderr
