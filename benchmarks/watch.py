"""Times a save under `shaderbuild watch` against Ninja + dxc. See docs/performance.md."""

import argparse
import os
import statistics
import tempfile
import threading
import time
from pathlib import Path

import generate
from peers import Ninja, Ours, build_driver

from shaderbuild.processes import cores
from shaderbuild.project import Settings
from shaderbuild.watch.watcher import Listener, Watcher

SAVES = 21


def saves(path, old, new):
    """Each writes a text that was never built."""
    text = path.read_text()
    assert old in text, f"{path} does not hold {old}"
    for number in range(SAVES):
        yield lambda: path.write_text(text.replace(old, new.format(number + 11), 1))  # noqa: B023


def race(source, scratch, shader, old, new):
    """From the save until the last of its artifacts is on disk, through the real command."""
    assert "{}" in new, "NEW needs {} for a number: saving the same text again rebuilds nothing"
    jobs = cores()
    ours = Ours(source, scratch / "ours", scratch / "cache", jobs)
    ninja = Ninja(source, scratch / "ninja", build_driver(scratch), jobs)
    ninja.build()
    times = []
    with ours.watch() as wait:
        for save, save_too in zip(
            *(saves(p.root / shader, old, new) for p in (ours, ninja)), strict=True
        ):
            time.sleep(0.3)
            start = time.perf_counter()
            save()
            published = wait()
            time.sleep(0.1)
            save_too()
            times.append((published - start, ninja.build().seconds))
    us, them = (statistics.median(side) * 1000 for side in zip(*times, strict=True))
    print(f"save to artifacts {us:7.1f} ms | Ninja {them:7.1f} ms | {them / us:.2f}x")


class Clock(Listener):
    def __init__(self):
        self.idle, self.spans = threading.Semaphore(0), []

    def published(self, artifact, entry, interface_changed):
        self.last = time.time()

    def finished(self, summary, session):
        session.scheduler.on_run = self.ran
        self.idle.release()

    def ran(self, action, reply, outcome):
        if action.step.stage.name == "slice" or action.step.stage.compiles:
            self.spans.append(reply.seconds)


def overhead(scratch, artifacts):
    """The time from a save to its one artifact that is not spent preprocessing or compiling."""
    generate.many(root := scratch / f"many{artifacts}", artifacts)
    (root / "one_ps.hlsl").write_text("float4 main(float4 v : V) : SV_Target { return v * 2; }\n")
    with (root / "shaderbuild.toml").open("a") as manifest:
        manifest.write('[[shader]]\nsource = "one_ps.hlsl"\ntargets = ["dxil"]\n')
    clock, times = Clock(), []
    watcher = Watcher(str(root), Settings(), [clock])
    (thread := threading.Thread(target=watcher.run)).start()
    clock.idle.acquire()
    time.sleep(3)
    for save in saves(root / "one_ps.hlsl", "* 2", f"* {artifacts}.{{}}"):
        time.sleep(0.3)
        clock.spans, start = [], time.time()
        save()
        clock.idle.acquire()
        times.append(clock.last - start - sum(clock.spans))
    watcher.stop()
    thread.join()
    print(f"overhead with {artifacts:6} artifacts {statistics.median(times) * 1000:6.1f} ms")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("project", nargs="?", help="a folder with a manifest; default: a generated engine")
    add("--edit", nargs=3, metavar=("SHADER", "OLD", "NEW"), help="{} in NEW becomes a number")
    add("--overhead", type=int, nargs="+", metavar="ARTIFACTS", help="time our own share instead")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        if options.overhead:
            os.environ["SHADERBUILD_CACHE"] = str(scratch / "cache")
            for artifacts in options.overhead:
                overhead(scratch, artifacts)
        elif options.project:
            race(options.project, scratch, *options.edit)
        else:
            generate.engine(scratch / "generated", shaders=6)
            race(
                scratch / "generated", scratch, "passes/pass1_ps.hlsl", "return v", "return v * {}"
            )


if __name__ == "__main__":
    main()
