import re

import pytest

from harness import STARTER
from shaderbuild.files import Files
from shaderbuild.project import Project, Settings

ROOT = STARTER.parents[1]


@pytest.mark.parametrize(("page", "artifacts"), [("README.md", 8), ("docs/manifest.md", 10)])
def test_a_pages_manifest_builds_the_example(project, page, artifacts):
    manifest = re.search(r"```toml\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)[1]
    assert (
        project.copy(STARTER).write({"shaderbuild.toml": manifest}).build("--no-validate").artifacts
        == artifacts
    )


def test_every_option_is_documented():
    text = "".join(page.read_text("utf-8") for page in ROOT.glob("docs/*.md"))
    options = Project(Files(str(STARTER)), Settings()).schema.known
    assert [
        name for name in options if not re.search(rf"`(--no-)?{name}\b|^{name} =", text, re.M)
    ] == []
