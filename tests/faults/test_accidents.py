"""Whatever happened before, the next build equals a clean one."""

import contextlib
import os
import random
import shutil
import signal
import sqlite3
import subprocess
import sys
import time

import pytest

from faults.accidents import ROUNDS, damage, edition
from harness import COMMAND, Project
from samples import PROJECT, two_shaders

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses signals and mounts")
seeds = pytest.mark.parametrize("seed", range(ROUNDS))

# Runs the command, and kills it just before its Nth change to the output folder.
DYING = """
import os, runpy, signal, sys
left = int(os.environ["DIE_AT"])
def audit(event, args):
    global left
    writes = event in ("os.rename", "os.remove", "os.rmdir") or event == "open" and args[1] in ("w", "a")
    if writes and "/project/build/" in str(args[0]) and (left := left - 1) < 0:
        os.kill(0 if os.environ["DIE_ALL"] else os.getpid(), signal.SIGKILL)
sys.addaudithook(audit)
runpy.run_module("shaderbuild", run_name="__main__")
"""


def die_at(project, change, whole_group):
    env = project.env | {"DIE_AT": str(change), "DIE_ALL": "1" * whole_group}
    command = [sys.executable, "-P", "-c", DYING, "build"]
    options = {"capture_output": True, "text": True, "start_new_session": True, "timeout": 100}
    done = subprocess.run(command, cwd=project.root, env=env, **options)
    assert done.returncode == -signal.SIGKILL and "Traceback" not in done.stderr, done.stderr


def assert_recovers(project, outputs):
    assert "Traceback" not in project.run("build").stderr
    assert project.outputs() | {".lock": b""} == outputs  # its bytes mean nothing


@seeds
def test_a_kill_between_any_two_writes(project, right, seed):
    rng = random.Random(seed)
    project.write(edition(0)).build()
    die_at(project.write(edition(1)), rng.randrange(36), whole_group=seed % 2)
    assert_recovers(project.write(edition(number := rng.randrange(2))), right(number))


@seeds
def test_kills_at_random_moments(project, right, seed):
    rng, start = random.Random(seed), time.monotonic()
    project.write(edition(0)).build()
    seconds = time.monotonic() - start
    for number, kill in enumerate((os.killpg, os.kill), 1):
        with project.write(edition(number)).start("build", start_new_session=True) as process:
            time.sleep(rng.uniform(0.2, 1) * seconds)
            kill(process.pid, signal.SIGKILL)
            assert "Traceback" not in process.communicate(timeout=100)[1]
    assert_recovers(project.write(edition(number := rng.randrange(2))), right(number))


@seeds
def test_builds_at_once_on_a_store_that_is_too_small(project, right, seed, tmp_path):
    """They evict each other's results, and one is killed."""
    rng = random.Random(seed)
    project.env["SHADERBUILD_CACHE_SIZE"] = "40K"
    other = Project(tmp_path / "other", project.cache).write(edition(1))
    other.env = project.write(edition(0)).env
    with contextlib.ExitStack() as stack:
        runs = [stack.enter_context(p.start("build")) for p in (project, other, project, project)]
        time.sleep(rng.uniform(0, 2))
        runs.pop().kill()
        for run in runs:
            said = run.communicate(timeout=100)[1]
            assert run.returncode == 0 and "warning" not in said, said
    assert other.outputs() == right(1)
    assert_recovers(project, right(0))


@seeds
def test_damage_to_all_that_a_build_stores(project, right, seed):
    rng = random.Random(seed)
    project.write(edition(0)).build()
    stored = [*project.cache.rglob("*"), *project.out.rglob("*")]
    for path in sorted(path for path in stored if path.is_file()):
        if rng.random() < 0.6:
            damage(path, rng)
    assert_recovers(project, right(0))
    assert_recovers(project.write(edition(1)), right(1))


@seeds
def test_damage_to_what_a_killed_build_left(project, right, seed):
    rng = random.Random(seed)
    project.write(edition(0)).build()
    die_at(project.write(edition(1)), rng.randrange(4, 30), whole_group=True)
    for path in sorted([*project.out.glob(".*"), *project.cache.glob("store*")]):
        damage(path, rng)
    assert "Traceback" not in project.run("build").stderr
    # With both the journal and the store gone, nothing says that an old file was ours to remove.
    assert (project.outputs() | {".lock": b""}).items() >= right(1).items()


@seeds
def test_damage_to_a_shared_cache(project, right, seed, tmp_path):
    rng = random.Random(seed)
    (share := tmp_path / "share").mkdir()
    project.env |= {"SHADERBUILD_REMOTE": str(share), "SHADERBUILD_REMOTE_MODE": "read-write"}
    project.write(edition(0)).build()
    damage(rng.choice(sorted(share.glob("v1/*/*/*"))), rng)
    for folder in (project.cache, project.out):
        shutil.rmtree(folder)
    assert "is damaged" in project.run("build").stderr
    assert project.outputs() == right(0)


def test_a_groups_file_that_the_store_has_lost_is_made_again(project, right):
    project.write(edition(0)).build()
    with contextlib.closing(sqlite3.connect(next(project.cache.glob("*.sqlite")))) as db, db:
        assert db.execute("DELETE FROM entry WHERE value = ?", [right(0)["all.pack"]]).rowcount
    (project.out / "all.pack").unlink()
    assert_recovers(project, right(0))


def test_an_output_takes_the_place_of_an_old_folder_and_back(project):
    for name in ("{stem}/code", "{stem}", "{stem}/code"):
        project.write(two_shaders(f'{PROJECT}output = "{name}"\n')).build()
        assert [entry["path"] for entry in project.index()] == [name.format(stem=s) for s in "ab"]


def test_a_garbled_index_is_ours_even_when_the_store_is_gone_too(project, right):
    project.write(edition(0)).build()
    index = project.out / "index.json"
    index.write_text(index.read_text().replace("digest", "digesu", 1).replace("version", "wersion"))
    shutil.rmtree(project.cache)
    assert_recovers(project, right(0))


def test_a_flipped_bit_in_the_version_makes_no_newer_index(project, right):
    project.write(edition(0)).build()
    index = project.out / "index.json"
    ours = index.read_text()
    index.write_text(ours.replace('"version":1', '"version":3'))
    assert_recovers(project, right(0))
    for newer in (ours.replace(":1,", ":2,", 1), ours.replace(":1,", ':3,"more":0,', 1)):
        index.write_text(newer)
        assert "newer shaderbuild" in project.run("build", status=2).stderr
        assert index.read_text() == newer


def test_a_store_whose_header_says_read_only_is_replaced(project):
    project.write(edition(0)).build()
    with next(project.cache.glob("*.sqlite")).open("r+b") as file:
        file.seek(18)  # the format's "write version"
        file.write(b"\3")
    assert project.write(edition(1)).run("build").stderr == ""


# In a mount namespace of its own: a build, one with little room left, and one with plenty.
FILLING = """
disk=$1 room=$2; shift 2
mkdir -p "$disk" && mount -t tmpfs -o size=8m tmpfs "$disk" || exit
"$@" && cp -r ../next/. . && head -c $room /dev/zero > "$disk/room" || exit
cat /dev/zero > "$disk/filler" 2> /dev/null
rm "$disk/room"; "$@"; echo "full: $?"
rm "$disk/filler"; "$@" && cp -r build ../after
"""


@seeds
@pytest.mark.parametrize("disk", ["out", "cache"])
def test_a_disk_that_is_really_full(project, right, seed, disk, tmp_path):
    """tests/core does it with a limit on file size, which needs no privilege."""
    private = ["unshare", "--map-root-user", "--mount"]
    if not shutil.which("unshare") or subprocess.run([*private, "true"]).returncode:
        pytest.skip("cannot mount a tmpfs")
    project.write(edition(0))
    Project(tmp_path / "next", project.cache).write(edition(1))
    room = str(4096 * seed)
    command = [*private, "sh", "-c", FILLING, "sh", getattr(project, disk), room, *COMMAND, "build"]
    done = subprocess.run(
        command, cwd=project.root, env=project.env, capture_output=True, text=True, timeout=100
    )
    assert done.returncode == 0 and "Traceback" not in done.stderr, done.stderr
    if disk == "cache":
        assert "full: 0" in done.stdout and "cannot be used" in done.stderr
    elif not seed:
        assert "full: 1" in done.stdout and "No space left" in done.stderr
    project.out = tmp_path / "after"
    assert project.outputs() == right(1)
