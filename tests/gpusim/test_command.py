import json
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from gpusim.projects import MANIFEST, SUM, SUM_CASE, codes, report, summing, with_cases
from harness import STARTER

BARRIER = "GroupMemoryBarrierWithGroupSync();"


def test_the_starter_cases_pass(project):
    listed = project.copy(STARTER).run("test").stdout
    assert "passed  compute/compute.test.toml: averages noise\n" in listed
    assert listed.endswith(" passed\n") and "failed" not in listed


def test_a_failing_case_fails_the_build_but_not_its_outputs(project):
    summing(project).edit("sum.test.toml", "[12]", "[13]")
    (found,) = project.build(status=1).diagnostics
    assert (found["code"], found["file"], found["line"]) == ("unexpected-value", "sum.test.toml", 1)
    assert found["message"].startswith("`Dst` is wrong in 1 of 1 elements: [0] is 12, not 13")
    assert found["target"] is None
    assert len(project.index()) == 2
    assert project.build("--no-validate").diagnostics == []
    assert codes(project.build("--target", "dxil", status=1).diagnostics) == [
        ("unexpected-value", "dxil")
    ]
    project.edit("sum.test.toml", "[13]", "[12]")
    assert project.build().diagnostics == []


def test_results_are_cached_until_a_binary_or_the_data_changes(project):
    summing(project).edit("sum.test.toml", "data = [1, 2, 3]", 'file = "data/in.bin"')
    project.write({"data/in.bin": bytes([1, 0, 0, 0, 2, 0, 0, 0, 3, 0, 0, 0])}).build()
    # Only a run of the simulator imports NumPy.
    project.env["PYTHONPROFILEIMPORTTIME"] = "1"
    project.edit("sum.hlsl", "groupshared", "// a comment\ngroupshared")
    assert " numpy\n" not in project.run("build").stderr + project.run("test").stderr
    project.write({"data/in.bin": bytes(12)})
    again = project.run("build", status=1).stderr
    assert " numpy\n" in again and "[0] is 0, not 12" in again


def test_the_plugin_imports_nothing_heavy():
    script = "import sys, shaderbuild_gpusim.plugin; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"numpy", "PIL", "rich", "typer"}.intersection(loaded)


@pytest.mark.parametrize("option", ["", "slice = false", "debug_info = true", "reflect = false"])
def test_findings_name_the_line_in_an_included_file_as_it_is_now(project, option):
    summing(project).edit("shaderbuild.toml", "[project]", f"[project]\n{option}")
    racy = SUM.replace(BARRIER, "")
    project.write({"lib/body.hlsli": racy, "sum.hlsl": '#include "lib/body.hlsli"'})
    for line in (8, 10):
        found = project.build(status=1).diagnostics
        assert {(d["code"], d["file"], d["line"]) for d in found} == {
            ("data-race", "lib/body.hlsli", line)
        }
        assert f"the other access is at line {line - 2}" in found[0]["message"]
        assert "`parts`" in found[0]["message"]
        assert "group (0, 0, 0), thread (0, 0, 0), lane 0" in found[0]["message"]
        project.edit("lib/body.hlsli", "groupshared", "// one\n// two\ngroupshared")


def test_variants_filters_and_junit(project):
    summing(project).write({"shaderbuild.toml": MANIFEST + "    variants = { EXTRA = [0, 1] }"})
    project.edit("sum.hlsl", "+ parts[2]", "+ parts[2] + EXTRA")
    second = SUM_CASE.replace("sums a group", "<plain> & é").replace(
        "dispatch = [1, 1, 1]", "defines.EXTRA = 0"
    )
    project.write({"sum.test.toml": SUM_CASE + second})
    found = report(project, "--junit", "out/junit.xml", status=1)
    assert [(c["name"], c["variant"], c["status"]) for c in found.cases] == [
        ("sums a group", "EXTRA=0", "passed"),
        ("sums a group", "EXTRA=1", "failed"),
        ("<plain> & é", "EXTRA=0", "passed"),
    ]
    suite = ElementTree.parse(project.root / "out/junit.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("3", "1")
    assert (
        suite.find("testcase[@name='sums a group [EXTRA=1]']/failure").get("type")
        == "unexpected-value"
    )
    (only,) = report(project, "-k", "plain", "--target", "spirv").cases
    assert (only["name"], only["targets"]) == ("<plain> & é", ["spirv"])
    assert "no case" in project.run("test", "-k", "absent", status=2).stderr


def test_each_wave_size_runs(project):
    shader = """
        RWStructuredBuffer<uint> Dst : register(u0);
        [numthreads(64, 1, 1)] void main() { Dst[0] = WaveGetLaneCount(); }"""
    keys = "bind.Dst.count = 1\nexpect.Dst.data = [32]"
    with_cases(project, {"a": shader, "b": shader}, {"a": keys, "b": f"{keys}\nwave_sizes = [32]"})
    found = report(project, status=1)
    (wrong,) = found.diagnostics
    assert "[0] is 64, not 32\nin case `a`, wave size 64" in wrong["message"]
    assert found.by_name["b"]["status"] == "passed"


def test_unsupported_is_a_warning_in_build_and_a_failure_in_test(project):
    shader = """
        RWStructuredBuffer<uint> Dst : register(u0);
        [numthreads(1, 1, 1)] void main() {
        #ifdef __spirv__
          Dst[0] = uint(vk::ReadClock(vk::SubgroupScope));
        #endif
        }"""
    keys = "bind.Dst.count = 1"
    summary = with_cases(project, {"a": shader}, {"a": keys}).build()
    (found,) = summary.diagnostics
    assert found["target"] == "spirv" and "OpReadClockKHR" in found["message"]
    assert (found["code"], found["severity"], found["line"]) == ("unsupported", "warning", 4)
    assert report(project, status=1).by_name["a"]["status"] == "failed"


def test_a_case_whose_shader_does_not_compile_fails(project):
    summing(project).edit("sum.hlsl", "* scale", "* absent")
    (case,) = report(project, status=1).cases
    assert (case["status"], codes(case["diagnostics"])) == ("failed", [("compile-error", "")])


def test_the_cases_of_a_project_inside_this_one_are_not_ours(project):
    summing(project).write({"inner/shaderbuild.toml": "", "inner/own.test.toml": "nonsense"})
    assert len(report(project).cases) == 1


def test_a_case_may_bind_what_only_some_variants_use(project):
    summing(project).write({"shaderbuild.toml": MANIFEST + "    variants = { SCALED = [0, 1] }"})
    project.edit("sum.hlsl", "* scale", "* (SCALED ? scale : 2)")
    assert [case["status"] for case in report(project).cases] == ["passed", "passed"]


def test_watch_runs_a_case_again_when_it_is_saved(project):
    with summing(project).start("watch", "--json") as watcher:
        try:
            assert json.loads(watcher.stdout.readline())["diagnostics"] == []
            project.edit("sum.test.toml", "[12]", "[13]")
            rounds = (json.loads(line)["diagnostics"] for line in watcher.stdout)
            assert codes(next(filter(None, rounds))) == [("unexpected-value", "")]
        finally:
            watcher.terminate()


@pytest.mark.parametrize("option", ["", "slice = false"])
def test_lines_hold_after_a_wave_loop_that_the_build_repairs(project, option):
    shader = """
        RWStructuredBuffer<uint> Dst : register(u0);
        [numthreads(8, 1, 1)] void main(uint i : SV_GroupIndex) {
          uint peers = 0;
          while (true) if (WaveReadLaneFirst(i % 3) == i % 3) { peers = WaveActiveSum(1); break; }
          Dst[i + 1] = peers;
          Dst[0] = 1;
          Dst[0] = 1;
        }"""
    with_cases(project, {"a": shader}, {"a": "bind.Dst.count = 8"})
    project.edit("shaderbuild.toml", "[project]", f"[project]\n{option}")
    errors = [each for each in project.build(status=1).diagnostics if each["severity"] == "error"]
    assert {(d["code"], d["file"], d["line"]) for d in errors} == {("out-of-bounds", "a.hlsl", 5)}
