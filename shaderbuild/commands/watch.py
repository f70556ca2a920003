"""`shaderbuild watch`."""

import contextlib
import os
import signal
import sys
from typing import Annotated

import typer

from shaderbuild.commands import common

Port = Annotated[
    int | None,
    typer.Option(
        min=0, max=65535, help="Send events to engines on this loopback port; 0 picks one"
    ),
]
Poll = Annotated[bool, typer.Option("--poll", help="For network drives and containers")]


def watch(
    folder: common.Folder = ".",
    jobs: common.Jobs = None,
    target: common.Targets = None,
    config: common.Config = None,
    only: common.Only = None,
    json: common.Json = False,
    port: Port = None,
    poll: Poll = False,
    **flags: bool | str | None,
) -> None:
    """Build, and rebuild on every save."""
    from shaderbuild.watch.stream import Stream
    from shaderbuild.watch.view import Lines, Screen
    from shaderbuild.watch.watcher import Listener, Watcher

    root, listeners = os.path.realpath(folder), list[Listener]()
    watcher = Watcher(root, common.settings(config, target, only, jobs, **flags), listeners, poll)
    title = f"watching {root}"
    with contextlib.ExitStack() as stack:
        if port is not None:
            listeners.append(stream := stack.enter_context(contextlib.closing(Stream(port))))
            stream.serve(watcher.prefer)
            title += f", events on 127.0.0.1:{stream.port}"
        if sys.stdout.isatty() and not json:
            listeners.append(stack.enter_context(contextlib.closing(Screen(root, title))))
        else:
            print(title, file=sys.stderr, flush=True)
            listeners.append(Lines(root, json))
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        # Ctrl-C is how a watch is meant to end.
        with contextlib.suppress(KeyboardInterrupt):
            watcher.run()
