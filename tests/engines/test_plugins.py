"""The plugin API from outside: the guide's examples, and those in examples/plugins."""

import ctypes.util
import io
import json
import os
import re
import subprocess
import sys
import threading
import tomllib
import zipfile
import zlib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples" / "plugins"
GUIDE = dict(
    re.findall(r"```\w+\n# (\S+)\n(.*?)```", (ROOT / "docs/plugins.md").read_text("utf-8"), re.S)
)
SURFACE = {
    "surface.hlsl": "float4 main() : SV_Target { return SHINE; }",
    "materials/wood.json": '{"shader": "surface.hlsl", "defines": {"SHINE": 1}}',
    "materials/oak.json": '{"shader": "surface.hlsl", "defines": {"SHINE": 1}}',
    "materials/sky.json": '{"shader": "sky.hlsl", "defines": {"SHINE": 9}}',
}
HEAD = "from shaderbuild.api import *\nfrom shaderbuild.hooks import hook\n"


def with_plugin(project, code, options='targets = ["spirv"]'):
    manifest = f'[project]\nplugins = ["mine.py"]\n{options}\n'
    manifest += '[[shader]]\nsource = "a.hlsl"\nstage = "ps"\nvariants = { K = [1, 2] }'
    project.write({"shaderbuild.toml": manifest, "mine.py": code})
    project.write({"a.hlsl": "float4 main() : SV_Target { return K; }"})
    return project.write({"mine.py": HEAD + (project.root / "mine.py").read_text()})


def test_the_guides_plugins(project):
    assert project.write(GUIDE | SURFACE).build().artifacts == 2
    project.write({"materials/steel.json": SURFACE["materials/oak.json"].replace("1", "2")}).build()
    assert sorted(entry["defines"]["SHINE"] for entry in project.index()) == ["1", "1", "2", "2"]
    files = project.outputs()
    archive = zipfile.ZipFile(io.BytesIO(files["shaders.zip"]))
    zipped = {name: archive.read(name) for name in archive.namelist()}
    assert zipped == {entry["path"]: files[entry["path"]] for entry in project.index()}
    size = len(project.binary(target="dxil", defines={"SHINE": "2"}))
    listing = project.run("sizes", "--folder", "project", cwd=project.root.parent).stdout
    assert f"dxil {{'SHINE': '2'}} {size}\n" in listing
    project.edit("shaderbuild.toml", '= "materials"', '= "material"')
    assert "did you mean `materials`?" in project.run("build", status=2).stderr


def test_the_guides_checker(project):
    shader = """
        RWStructuredBuffer<float> Data : register(u0);
        [numthreads(2, 1, 1)] void main(uint i : SV_GroupIndex) {
            Data[i] = 1 / Data[i];
        }
    """
    case = """
        [[case]]
        name = "inverts"
        source = "a.hlsl"
        bind.Data = { type = "float32", data = [2.0, 0.0] }
    """
    manifest = 'project.plugins = ["finite.py"]\nshader = [{ source = "a.hlsl", stage = "cs" }]'
    project.write(GUIDE | {"shaderbuild.toml": manifest, "a.hlsl": shader, "a.test.toml": case})
    (found,) = project.build(status=1).diagnostics
    assert (found["code"], found["line"], found["target"]) == ("not-finite", 3, None)
    project.edit("finite.py", "not np.isfinite(access.value).all()", "np.isnan(access.value).any()")
    assert project.stages_run() == ["simulate"]


def test_the_guides_test(project):
    command = [sys.executable, "-m", "pytest", "-q", "--basetemp", project.root / "tmp"]
    done = subprocess.run(command, cwd=project.write(GUIDE).root, capture_output=True, text=True)
    assert "1 passed" in done.stdout, done.stdout


def test_editing_a_plugin_reruns_just_its_stages_and_is_explained(project):
    project.write(GUIDE | SURFACE).build()
    project.edit("size.py", "is too large", "is too much")
    assert project.stages_run() == ["size", "size"]
    assert "the code of shaderbuild_local_size changed" in project.run("explain").stdout


def test_watch_follows_a_plugin_and_what_it_reads(project):
    def members():
        assert not json.loads(watch.stdout.readline())["diagnostics"]
        return len(zipfile.ZipFile(project.out / "shaders.zip").namelist())

    def save(name, text):
        project.write({"../new": text})
        os.replace(project.root.parent / "new", project.root / name)

    with project.write(GUIDE | SURFACE).start("watch", "--json") as watch:
        watchdog = threading.Timer(60, watch.kill)
        watchdog.start()
        try:
            assert members() == 2
            save("materials/oak.json", SURFACE["materials/oak.json"].replace("1", "2"))
            assert members() == 4
            save("size.py", GUIDE["size.py"].replace("size <=", "size >"))
            assert json.loads(watch.stdout.readline())["diagnostics"][0]["code"] == "too-large"
        finally:
            watchdog.cancel()
            watch.kill()


def test_a_stage_between_two_and_a_target(project):
    code = """
        @hook
        def shaderbuild_targets():
            return [Target("text", "txt")]
        @hook
        def shaderbuild_stages(shader):
            if shader.target == "text":
                return [Stage("spell", spell, ("defines",), ("binary",))]
            return [Stage("swap", swap, ("slice",), ("slice",))]
        def spell(request):
            return Result({"binary": request.inputs["defines"]["K"].encode()})
        def swap(request):
            return Result({"slice": request.inputs["slice"].replace(b"return 1", b"return 2")})
    """
    assert with_plugin(project, code, 'targets = ["spirv", "text"]').build().compiled == 1
    binaries = {(e["target"], e["defines"]["K"]): project.binary(**e) for e in project.index()}
    assert binaries["spirv", "1"] == binaries["spirv", "2"]
    assert (binaries["text", "1"], binaries["text", "2"]) == (b"1", b"2")


def test_an_exception_fails_one_action(project):
    code = """
        @hook
        def shaderbuild_stages():
            return [Stage("divide", divide, ("defines", "binary"))]
        def divide(request):
            1 / (int(request.inputs["defines"]["K"]) - 1)
            return Result()
    """
    (found,) = with_plugin(project, code).build(status=1).diagnostics
    assert found["variants"] == "K=1"
    assert re.search(r'(?s)mine.*Traceback.*mine\.py", line 7.*ZeroDivision', found["message"])
    assert [entry["defines"] for entry in project.index()] == [{"K": "2"}]


@pytest.mark.parametrize(
    ("hook", "given", "message"),
    [
        ("stages()", 'Stage("a", f, ("y",), ("x",)), Stage("b", f, ("x",), ("y",))', "each other"),
        ("stages()", 'Stage("a", f, ("bianry",))', "`a` needs `bianry`, which no stage makes"),
        ("groups(artifacts)", 'Group("g", Stage("a", f, ("x",)), artifacts)', "`a` needs `x`"),
        ("stages()", 'Stage("a", f, params=object())', "`a` (shaderbuild_local_mine:f): `params`"),
        ("stages()", 'Stage("a", f, makes=("listing"))', "`makes` must be a tuple of strings"),
        ("stages()", 'Stage("a", f, tools=("spirv-opt",))', "the tool spirv-opt is no file"),
        ("groups(artifacts)", 'Group("g", Stage("a", f), [a]) for a in artifacts', "named `g`"),
        ("options()", '"max_bytes"', "gave 'max_bytes', which is no Option"),
        ("options()", 'Option("header", int, 1, "")', "`header` is declared twice"),
        ("codes(): pass\ndef shaderbuild_stages()", "", "mark it with @hook"),
    ],
)
def test_bad_wiring_is_reported_before_anything_runs(project, hook, given, message):
    code = f"@hook\ndef shaderbuild_{hook}: return [{given}]\ndef f(request): pass"
    assert message in with_plugin(project, code).run("build", status=2).stderr
    assert not project.outputs()


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ('return Result({"x": "text"})', "(shaderbuild_local_mine:f) gave a malformed Result"),
        ("return Result(diagnostics=[Diagnostic('c', 'note', f)])", "gave a malformed Result"),
        ("raise SystemExit(3)", "crashed (exit status 0x3)"),
    ],
)
def test_a_stage_that_ends_badly_is_named(project, body, message):
    code = f'@hook\ndef shaderbuild_stages(): return [Stage("a", f)]\ndef f(request): {body}'
    (found,) = with_plugin(project, code).build(status=1).diagnostics
    assert found["message"].startswith("stage `a`") and message in found["message"]


def test_a_source_of_variants_that_fails_is_a_diagnostic(project):
    project.write(GUIDE | SURFACE | {"materials/oak.json": "{"})
    (found,) = project.build(status=2).diagnostics
    assert re.search(r"(?s)`materials` failed.*materials\.py.*JSONDecodeError", found["message"])


def test_a_plugin_replaces_the_loose_binaries(project):
    code = """
        import zlib
        @hook
        def shaderbuild_stages():
            return [Stage("deflate", deflate, ("binary",), ("small",), beside={"small": ""})]
        @hook
        def shaderbuild_groups():
            return [Group("empty", Stage("none", deflate), [], outputs={"small": "none"})]
        def deflate(request):
            return Result({"small": zlib.compress(request.inputs["binary"])})
    """
    with_plugin(project, "").build()
    plain = {entry["path"]: project.binary(**entry) for entry in project.index()}
    with_plugin(project, code, 'targets = ["spirv"]\npublish.binary = false').build()
    assert {path: zlib.decompress(project.outputs()[path]) for path in plain} == plain


def test_the_instruction_budget(project):
    with_plugin(project, "", 'targets = ["spirv"]\nmax_instructions = 1')
    project.write({"mine.py": (EXAMPLES / "budget.py").read_bytes()})
    # A store of the constant, and a return.
    (found,) = project.build(status=1).diagnostics
    assert found["message"] == "2 instructions, and the budget is 1"
    project.edit("shaderbuild.toml", "= 1\n", "= 2\n")
    assert project.stages_run() == ["budget", "budget"]


@pytest.fixture
def glsl(project):
    """The example's project, with the plugin laid out as pip installs it."""
    package = tomllib.loads((EXAMPLES / "glsl/pyproject.toml").read_text())["project"]
    ((name, module),) = package["entry-points"]["shaderbuild"].items()
    site = {
        f"../site/{module}.py": (EXAMPLES / f"glsl/{module}.py").read_bytes(),
        f"../site/{module}-1.dist-info/METADATA": f"Name: {package['name']}\nVersion: 1\n",
        f"../site/{module}-1.dist-info/entry_points.txt": f"[shaderbuild]\n{name} = {module}\n",
    }
    project.env["PYTHONPATH"] = str(project.root.parent / "site")
    return project.copy(EXAMPLES / "glsl/example").write(site)


def test_glsl_gets_includes_caching_and_reflection(glsl):
    assert glsl.build().compiled == 2
    entry = glsl.artifact(defines={"FACTOR": "3"})
    subprocess.run(["spirv-val", "--target-env", "vulkan1.3", glsl.out / entry["path"]], check=True)
    resources = json.loads(glsl.outputs()[entry["reflection"]])["resources"]
    assert {each["name"]: each["binding"] for each in resources} == {"Src": 1, "Dst": 2}
    assert glsl.build("-j", "1").compiled == 0
    glsl.write({"scaled.glsl": "// nearer than include/\nuint scaled(uint v) { return w; }\n"})
    (found,) = [each for each in glsl.build(status=1).diagnostics if "'w'" in each["message"]]
    assert (found["code"], found["file"], found["line"]) == ("compile-error", "scaled.glsl", 2)
    (glsl.root / "scaled.glsl").unlink()
    assert glsl.build().compiled == 0


def test_glsl_is_simulated(glsl):
    glsl.build()
    glsl.edit("include/scaled.glsl", "*", "+")
    (found,) = glsl.build(status=1).diagnostics
    assert found["code"] == "unexpected-value"


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("return [{}['k']]", r"(?s)failed:\n  File \S+mine.py., line 4.*KeyError"),
        ("yield {}['k']", r"(?s)mine.py., line 4.*KeyError"),
        ("return Stage('a', 'b:c')", "must return a list"),
    ],
)
def test_a_hook_that_fails_is_a_diagnostic(project, body, message):
    with_plugin(project, f"@hook\ndef shaderbuild_stages(): {body}")
    (found,) = project.build(status=2).diagnostics
    assert re.search(message, found["message"])


def test_a_plugin_files_flag(project):
    code = """
        @hook
        def shaderbuild_options():
            return [Option("all_fail", bool, False, "", flag=True)]
        @hook
        def shaderbuild_stages(shader):
            return [Stage("fail", "no:where", ("binary",))] * shader.options["all_fail"]
    """
    with_plugin(project, code).build("--no-all-fail")
    assert project.build("--all-fail", status=1).diagnostics[0]["code"] == "stage-error"
    assert "No such option" in project.run("build", "--some-fail", status=2).stderr


def test_sets_in_params_keep_their_key_and_dicts_their_order(project):
    code = """
        import dataclasses, msgspec
        NAMES = set("abcdefgh")
        Packed = msgspec.defstruct("Packed", ["names"])
        Plain = dataclasses.make_dataclass("Plain", ["names"])
        @hook
        def shaderbuild_stages():
            params = {2: [frozenset(NAMES)], 1: (Packed(NAMES), Plain(NAMES))}
            return [Stage("look", look, needs=("binary",), params=params)]
        def look(request):
            names = list("abcdefgh")
            assert list(request.params.items()) == [(2, [names]), (1, [{"names": names}] * 2)]
            return Result()
    """
    with_plugin(project, code).env["PYTHONHASHSEED"] = "1"
    assert "look" in project.stages_run()
    project.env["PYTHONHASHSEED"] = "2"
    assert project.stages_run() == []


ALLOCATORS = """
import subprocess
from shaderbuild.api import Result, Stage
from shaderbuild.hooks import hook

def maps(request):
    own, tools = open("/proc/self/maps", "rb").read(), subprocess.check_output(["cat", "/proc/self/maps"])
    return Result({"maps": bytes([b"mimalloc" in own, b"mimalloc" in tools])}, publish={"maps": "maps"})

@hook
def shaderbuild_stages(project, shader):
    return [Stage("maps", maps, ("binary",), ("maps",))]
"""


def test_workers_use_mimalloc_and_their_tools_do_not(project):
    if not ctypes.util.find_library("mimalloc"):
        pytest.skip("needs mimalloc")
    manifest = '[project]\ntargets = ["dxil"]\nplugins = ["p.py"]\n[[shader]]\nsource = "a.hlsl"\nstage = "cs"'
    source = "[numthreads(1, 1, 1)] void main() {}"
    project.write({"shaderbuild.toml": manifest, "p.py": ALLOCATORS, "a.hlsl": source}).build()
    assert (project.out / "maps").read_bytes() == b"\1\0"
