import os

import pytest

from harness import Project

OUTSIDE_TOOLS = {"cc", "chromium", "cmake", "g++", "gcc", "git", "glslangValidator", "ninja"}
OUTSIDE_TOOLS |= {"spirv-as", "spirv-cross", "spirv-dis", "spirv-val"}

# Every test starts the command, which is three times slower without bytecode.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


@pytest.fixture
def project(tmp_path):
    """An empty project with a store of its own."""
    return Project(tmp_path / "project", tmp_path / "cache")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """A test whose outside tool is not installed is skipped, except in CI."""
    report = yield
    error = call.excinfo and call.excinfo.value
    lacking = isinstance(error, FileNotFoundError) and error.filename in OUTSIDE_TOOLS
    if lacking and not os.environ.get("CI"):
        report.outcome, report.longrepr = "skipped", (str(item.path), 0, f"needs {error.filename}")
    return report
