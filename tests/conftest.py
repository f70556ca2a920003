import pytest

from harness import Project


@pytest.fixture
def project(tmp_path):
    """An empty project with a store of its own."""
    return Project(tmp_path / "project", tmp_path / "cache")
