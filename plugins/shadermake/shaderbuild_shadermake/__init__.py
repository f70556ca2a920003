"""Stands in for ShaderMake: its flags, its config files, its output names."""

import sys


def main() -> None:
    """`shaderbuild-shadermake`, for build scripts that take the path of one program."""
    from shaderbuild import __main__

    sys.argv.insert(1, "shadermake")
    __main__.main()
