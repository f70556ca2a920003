"""The pytest plugin."""

from pathlib import Path

import pytest

from shaderbuild_testing.project import Project


@pytest.fixture
def shaderbuild_project(tmp_path: Path) -> Project:
    """An empty project with a store of its own."""
    return Project(tmp_path / "project", tmp_path / "cache")
