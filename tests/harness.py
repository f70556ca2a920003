"""The throwaway project that plugin authors get, with plain DXC to compare against."""

import time
from pathlib import Path

from shaderbuild_frontend_hlsl import dxc, locate
from shaderbuild_testing import project

COMMAND = project.COMMAND
STARTER = Path(__file__).parents[1] / "examples" / "starter"


class Project(project.Project):
    def dxc(self, source, *args):
        """What plain DXC makes of a file."""

        def read(path):
            return (self.root / path).read_bytes() if (self.root / path).is_file() else None

        return dxc.load(locate.find_dxc().path).compile(read(source), [source, *args], read)


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it did not happen"
        time.sleep(0.005)
    return value
