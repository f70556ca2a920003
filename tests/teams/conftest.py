import sys

import pytest

from harness import Project
from teams import studio

# .ci/wine.sh runs these.
collect_ignore = [] if sys.platform == "win32" else ["test_windows.py"]


@pytest.fixture(scope="session")
def alone(tmp_path_factory):
    """The studio's project as one machine builds it."""
    home = tmp_path_factory.mktemp("alone")
    project = Project(home / "project", home / "cache").write(studio.files())
    project.summary = project.build()
    return project
