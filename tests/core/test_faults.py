import json
import os
import random
import signal
import sqlite3

import psutil
import pytest

from harness import wait_until
from samples import BOTH, PROJECT, codes, endless, pixel, shader, two_shaders

MANY = BOTH + shader("a.hlsl", f"variants = {{ K = {[*range(40)]} }}")
NEVER_ENDS = endless("loop.hlsl")
posix = pytest.mark.skipif(os.name == "nt", reason="uses POSIX signals or limits")


def many(project):
    return project.write(two_shaders() | {"shaderbuild.toml": MANY, "a.hlsl": pixel("used(x) * K")})


def gone(processes):
    def alive(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return not any(map(alive, processes))


def assert_only_right(project, right):
    """An unfinished build's index may lack entries."""
    written = {name: data for name, data in project.outputs().items() if name[0] != "."}
    if written.pop("index.json", None):
        assert all(entry["path"] in written for entry in project.index())
    assert all(right[name] == data for name, data in written.items())


def unrolled(count):
    loop = f"[unroll] for (int i = 0; i < {count}; ++i) x = sin(x) + i;"
    return pixel("x", "").replace("return", f"{loop} return")


@pytest.mark.parametrize(
    ("limit", "source", "message"),
    [
        ("", pixel("!" * 200_000 + "x", ""), "crashed"),
        ("timeout = 1", NEVER_ENDS, "ran for more than 1 s"),
        ("memory_limit = 200", unrolled(1_000_000), "used more than 200 MiB"),
    ],
    ids=["crash", "hang", "memory"],
)
def test_a_compiler_fault_costs_one_shader(project, limit, source, message):
    project.write(two_shaders(f"{PROJECT}{limit}\n") | {"loop.hlsl": source})
    (found,) = project.build("-j", "1", status=1).diagnostics
    assert (found["code"], found["file"]) == ("compiler-crash", "loop.hlsl")
    assert message in found["message"]
    assert [entry["source"] for entry in project.index()] == ["a.hlsl", "b.hlsl"]


def test_a_plain_include_cycle_is_refused_without_waiting(project):
    twice = '// #include "c.hlsl"\n#include "sub/b.hlsli"\n#include "sub/b.hlsli"\n'
    project.write(two_shaders() | {"c.hlsl": twice, "sub/b.hlsli": '#include "../c.hlsl"\n'})
    (found,) = project.build(status=1).diagnostics
    assert "sub/b.hlsli -> c.hlsl -> sub/b.hlsli" in found["message"]


@posix
@pytest.mark.parametrize("name", ["SIGINT", "SIGKILL"])
def test_no_worker_outlives_a_stopped_build(project, name):
    project.write(two_shaders() | {"loop.hlsl": NEVER_ENDS})
    with project.start("build", "-j", "2") as process:
        wait_until(lambda: len(list(project.out.glob("dxil/*"))) == 2)
        workers = psutil.Process(process.pid).children()
        process.send_signal(getattr(signal, name))
        assert "Traceback" not in process.communicate(timeout=30)[1]
    assert workers and process.returncode in (130, -9)
    wait_until(lambda: gone(workers))


def test_a_killed_build_leaves_right_outputs_and_a_right_next_build(project):
    twin = many(project).clean()
    twin.build()
    right, rng = twin.outputs(), random.Random(1)
    for _ in range(3):
        written = len(list(project.out.glob("*/*.spv"))) + rng.randrange(1, 6)
        with project.start("build") as process:
            wait_until(lambda: len(list(project.out.glob("*/*.spv"))) >= min(written, 40))  # noqa: B023
            process.kill()
        assert_only_right(project, right)
    project.write({"shaderbuild.toml": BOTH + shader("b.hlsl")}).build()
    project.assert_as_clean()


def test_builds_at_once_share_a_store_and_an_output_folder(project):
    twin = many(project).clean()
    twin.env = project.env
    processes = [each.start("build") for each in (project, project, twin)]
    for process in processes:
        assert "warning" not in process.communicate(timeout=100)[1] and process.returncode == 0
    assert twin.outputs() == project.outputs()
    project.run("cache", "verify")
    project.assert_as_clean()


@posix
@pytest.mark.parametrize("room", [1000, 8000])
def test_a_full_disk_leaves_no_wrong_output(project, room):
    import resource

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    twin = many(project).clean()
    twin.build()
    project.env["PYTHONDONTWRITEBYTECODE"] = "1"
    done = project.run("build", status=1, preexec_fn=limit)
    assert "File too large" in done.stderr and "Traceback" not in done.stderr
    right = twin.outputs()
    assert_only_right(project, right)
    project.build()
    assert project.outputs() == right


def flip(data, rng):
    data = bytearray(data)
    for _ in range(len(data) // 2000 + 1):
        data[rng.randrange(len(data))] ^= 1 << rng.randrange(8)
    return bytes(data)


DAMAGE = {
    "flipped": flip,
    "cut": lambda data, rng: data[: rng.randrange(len(data))],
    "replaced": lambda data, rng: rng.randbytes(5000),
}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_store_is_never_misread(project, damage, seed):
    project.write(two_shaders(BOTH)).build()
    right, rng = project.outputs(), random.Random(seed)
    for path in sorted(project.cache.rglob("*")):
        if path.is_file() and path.stat().st_size:
            path.write_bytes(damage(path.read_bytes(), rng))
    for path in project.out.glob("*/*"):
        path.unlink()
    project.build()
    assert project.outputs() == right


def test_lost_products_are_made_again_and_verify_finds_damage(project):
    project.write(two_shaders(BOTH)).build()
    right = project.outputs()
    with sqlite3.connect(next(project.cache.glob("*.sqlite"))) as db:
        spoil = "UPDATE entry SET value = x'00' WHERE length(key) = 16 AND length(value) > 0"
        count = db.execute(spoil).rowcount
    db.close()
    for path in project.out.glob("*/*"):
        path.unlink()
    assert f"{count} damaged" in project.run("cache", "verify", status=1).stdout
    assert project.build().compiled == 4
    assert project.outputs() == right
    project.run("cache", "verify")


def test_the_store_keeps_to_its_cap(project):
    def size():
        return json.loads(project.run("cache", "stats", "--json").stdout)["bytes"]

    many(project).build()
    full = size()
    project.env["SHADERBUILD_CACHE_SIZE"] = str(full // 2)
    project.edit("a.hlsl", "* K", "* K + 1")
    project.build()
    assert size() <= full // 2
    assert sum(path.stat().st_size for path in project.cache.glob("store*")) <= full // 2
    project.assert_as_clean()
    del project.env["SHADERBUILD_CACHE_SIZE"]
    project.edit("a.hlsl", "+ 1", "+ 2")
    project.build()
    project.run("cache", "gc", "--all")
    assert size() < 50_000 < full


def test_an_unusable_cache_folder_costs_a_warning(project):
    project.write(two_shaders())
    project.cache.write_text("a file where the folder should be")
    assert "cannot be used" in project.run("build").stderr
    assert len(project.index()) == 2


def test_a_damaged_index_cannot_remove_files_elsewhere(project):
    project.write(two_shaders()).build()
    project.edit("build/index.json", '"path":"dxil/a.hlsl.main.dxil"', '"path":"../a.hlsl"')
    project.build()
    project.assert_as_clean()


def test_a_library_that_is_no_dxc_is_named(project):
    project.write(two_shaders() | {"fake.so": "not a library"})
    project.env["SHADERBUILD_DXC"] = str(project.root / "fake.so")
    summary = project.build(status=1)
    assert "fake.so is not a DXC library" in summary.diagnostics[0]["message"]
    assert set(codes(summary)) == {"stage-error"}
    assert "not a DXC library" in project.run("doctor", status=2).stderr
