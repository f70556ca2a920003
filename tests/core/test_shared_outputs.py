"""Several artifacts that publish at one path."""

import pytest

from samples import pixel, shader
from watching import Watch

# Each shader's note holds a path and the text to publish there.
NOTES = """
from shaderbuild.api import Result, Stage
from shaderbuild.hooks import hook

@hook
def shaderbuild_stages():
    return [Stage("note", note, needs=("source",), makes=("note",))]

def note(request):
    path, text = request.files.read(request.inputs["source"] + ".note").split()
    return Result({"note": text}, publish={"note": path.decode()})
"""


@pytest.fixture
def sharing(project):
    manifest = '[project]\nplugins = ["notes.py"]\ntargets = ["spirv"]\n' + shader("*.hlsl")
    project.write({"shaderbuild.toml": manifest, "notes.py": NOTES})
    project.write({"a.hlsl": pixel("x", ""), "b.hlsl": pixel("2 * x", "")})
    return project.write(notes("one"))


def notes(text):
    return {"a.hlsl.note": f"shared.txt {text}", "b.hlsl.note": f"shared.txt {text}"}


def shared(project):
    return (project.out / "shared.txt").read_text()


def test_different_bytes_at_one_path_fail_every_build(sharing):
    sharing.write({"b.hlsl.note": "shared.txt two"})
    for _ in range(2):
        (error,) = sharing.build(status=1).diagnostics
        a, b = (sharing.artifact(source=name)["path"] for name in ("a.hlsl", "b.hlsl"))
        assert error["code"] == "output-error"
        assert error["message"] == f"{a} and {b} publish different bytes at shared.txt"


def test_equal_bytes_may_change_between_builds(sharing):
    sharing.build()
    sharing.write(notes("two")).build()
    assert shared(sharing) == "two"


def test_a_filtered_build_leaves_a_shared_file_alone(sharing):
    sharing.build("--only", "b.hlsl")
    sharing.build("--only", "a.hlsl")
    sharing.write(notes("two"))
    for _ in range(2):
        (error,) = sharing.build("--only", "a.hlsl", status=1).diagnostics
        b = sharing.artifact(source="b.hlsl")["path"]
        assert f"{b}, which is not being built, has other bytes at shared.txt" in error["message"]
        assert shared(sharing) == "one"
    sharing.build()
    assert shared(sharing) == "two"


@pytest.mark.parametrize("only", [(), ("--only", "b.hlsl")])
def test_paths_that_differ_only_in_case_are_one(sharing, only):
    sharing.build()
    sharing.write({"b.hlsl.note": "Shared.txt two"})
    for _ in range(2):
        errors = sharing.build(*only, status=1).diagnostics
        assert any("bytes at Shared.txt" in error["message"] for error in errors)
    sharing.write({"b.hlsl.note": "own.txt two"}).build()
    assert shared(sharing) == "one"


@pytest.mark.parametrize(
    ("publish", "expected"),
    [
        ('{"note": "x", "other": "x"}', "`note` and `other` have different bytes at x"),
        ('{"note": "x", "other": "X"}', "`note` and `other` have different bytes at X"),
        ('{"note": "spirv/a.hlsl.main.spv"}', "`binary` and `note` have different bytes at spirv/"),
        ('{"stage": "x"}', "`stage` is a key of the index"),
    ],
)
def test_a_clash_within_one_artifact(sharing, publish, expected):
    result = f'Result({{"note": text, "other": b"2", "stage": b"3"}}, publish={publish})'
    sharing.write({"notes.py": NOTES[: NOTES.rindex("Result(")] + result})
    (error,) = sharing.build("--only", "a.hlsl", status=1).diagnostics
    assert error["code"] == "output-error" and expected in error["message"]
    assert sharing.index() == []


def test_a_watch_reports_a_clash_until_it_is_mended(sharing):
    with Watch(sharing) as watch:
        assert not watch.next().diagnostics
        sharing.write({"a.hlsl.note": "shared.txt two"})
        watch.next(lambda summary: [d["code"] for d in summary.diagnostics] == ["output-error"])
        sharing.write({"a.hlsl.note": "own.txt two"})
        watch.next(lambda summary: not summary.diagnostics)
        assert shared(sharing) == "one"
        sharing.write({"a.hlsl.note": "SHARED.txt two"})
        watch.next(lambda summary: summary.diagnostics)
        sharing.write(notes("three"))
        watch.next(lambda summary: not summary.diagnostics and shared(sharing) == "three")
