import os
import shutil
import tomllib

import pytest

from harness import STARTER
from samples import PROJECT, endless, pixel, shader, two_shaders
from shaderbuild_frontend_hlsl import locate


def test_explain_names_the_file_the_declaration_the_define_and_the_flag(project):
    project.write(two_shaders(PROJECT + "defines = { K = 1 }\nargs = []\n")).build()
    assert "not been built here before" in project.run("explain").stdout
    project.edit("include/common.hlsli", "x * 2", "x * 5")
    project.build()
    story = project.run("explain", "a.hlsl").stdout
    assert "include/common.hlsli changed" in story and "function `used` changed" in story
    assert "slice: ran, with the same result" in project.run("explain", "b.hlsl").stdout
    project.edit("shaderbuild.toml", "K = 1 }\nargs = []", 'K = 2 }\nargs = ["-Gis"]')
    project.write({"common.hlsli": '#include "include/common.hlsli"'}).build()
    story = project.run("explain", ".", "a.hlsl").stdout
    for cause in ("define K went from 1 to 2", "gained -Gis", "common.hlsli appeared"):
        assert cause in story
    project.run("explain", "nothing.hlsl", status=2)


def test_doctor_says_where_the_compiler_comes_from(project):
    folder = project.root / "sdk" / ("bin" if os.name == "nt" else "lib")
    folder.mkdir(parents=True)
    shutil.copy(locate.find_dxc().path, folder / locate.LIBRARY)
    project.env.pop("SHADERBUILD_DXC", None)
    project.env["VULKAN_SDK"] = str(project.root / "sdk")
    said = project.run("doctor").stdout
    assert "the Vulkan SDK" in said and str(folder) in said and "6.0 to 6." in said


def test_plugins_lists_the_built_in_ones(project):
    said = project.run("plugins").stdout
    assert all(name in said for name in ("frontend_hlsl", "backend_dxil", "backend_spirv"))


@pytest.mark.skipif(os.name == "nt", reason="needs a pseudo-terminal")
def test_a_terminal_gets_a_progress_bar(project):
    manifest = PROJECT + "timeout = 1\n" + shader("a.hlsl")
    project.write({"shaderbuild.toml": manifest, "a.hlsl": endless("a.hlsl")})
    project.env["TERM"] = "xterm"
    ours, theirs = os.openpty()
    project.run("build", status=1, stderr=theirs)
    assert "━" in os.read(ours, 65536).decode(errors="ignore")
    os.close(ours), os.close(theirs)


def test_init_finds_the_examples_shaders(project):
    project.copy(STARTER)
    assert "--force" in project.run("init", status=2).stderr
    project.run("init", "--force")
    project.build()
    stages = {entry["source"]: entry["stage"] for entry in project.index()}
    assert stages["geometry/mesh_vs.hlsl"] == "vertex"
    assert stages["lighting/forward_ps.hlsl"] == "pixel"
    assert stages["compute/cull_cs.hlsl"] == "compute"


def test_init_finds_options_by_trial(project):
    resources = "cbuffer K : register(b0) { float2x3 m; float f; }\nBuffer<float> T : register(t0);"
    project.write(
        {
            "deep/lib/engine/k.hlsli": resources,
            "BlurCS_8.hlsl": "[numthreads(8, 8, 1)] void main() {}",
            "OldPS.hlsl": pixel("x.xxxx > 0 ? m._11 + f : T[0]", '#include "engine/k.hlsli"'),
            "both.hlsl": """
                float4 VSMain(uint id : SV_VertexID) : SV_Position { return id; }
                float4 helper() { return 1; }
                float4 shade() : SV_Target { return helper(); }
            """,
            "rays.hlsl": 'struct P { float v; }; [shader("miss")] void miss(inout P p) { p.v = 1; }',
            "heap.hlsl": "[numthreads(1, 1, 1)] void main() { uint v = vk::RawBufferLoad<uint>(0); }",
            "needs_ps.hlsl": pixel("FROM_THE_ENGINE", ""),
            "header.hlsl": "float helper() { return 1; }",
            "gl.frag": "#version 450\nvoid main() {}",
        }
    )  # fmt: skip
    assert "1 did not build" in project.run("init").stdout
    text = (project.root / "shaderbuild.toml").read_text()
    manifest = tomllib.loads(text)
    assert manifest["project"]["include_dirs"] == ["deep/lib"]
    assert manifest["project"]["args"] == ["-HV", "2018"]
    assert set(manifest["target"]["spirv"]) == {"shifts", "layout"}
    assert "undeclared identifier 'FROM_THE_ENGINE'" in text
    project.build()
    built = {
        (e["source"], e["entry"], e["stage"]) for e in project.index() if e["target"] == "dxil"
    }
    assert built == {
        ("BlurCS_8.hlsl", "main", "compute"),
        ("OldPS.hlsl", "main", "pixel"),
        ("both.hlsl", "VSMain", "vertex"),
        ("both.hlsl", "shade", "pixel"),
        ("rays.hlsl", "main", "library"),
    }
    assert project.artifact(source="heap.hlsl")["target"] == "spirv"
