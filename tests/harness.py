"""The throwaway project that plugin authors get, with plain DXC to compare against."""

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
