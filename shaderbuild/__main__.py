"""The `shaderbuild` command."""

import sys

from shaderbuild import noop


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]
    if noop.replay(sys.argv[1:]):
        return
    from shaderbuild.cli import run

    run()


if __name__ == "__main__":
    main()
