"""What is particular to Windows, and each command once from end to end."""

import contextlib
import ctypes
import json
import os
import subprocess
import sys
import threading
from ctypes import wintypes

import psutil
import pytest

from harness import COMMAND, STARTER, wait_until
from samples import COMMON, PROJECT, codes, pixel, places, shader, two_shaders
from shaderbuild_backend_dxil import sign
from shaderbuild_frontend_hlsl import dxc, locate
from teams import studio
from watching import Watch

KERNEL = ctypes.WinDLL("kernel32")
SHARE_READ, SHARE_DELETE = 1, 4


@contextlib.contextmanager
def held(path, sharing):
    """As an engine opens a shader."""
    KERNEL.CreateFileW.restype = wintypes.HANDLE
    handle = wintypes.HANDLE(KERNEL.CreateFileW(str(path), 0x80000000, sharing, None, 3, 0, None))
    assert handle.value != wintypes.HANDLE(-1).value
    try:
        yield
    finally:
        KERNEL.CloseHandle(handle)


def test_the_example_builds_reflects_and_simulates(project):
    summary = project.copy(STARTER).build("--verify")
    assert summary.compiled == summary.artifacts > 0 and summary.diagnostics == []
    assert not any("\\" in item["path"] + item["source"] for item in project.index())
    binary = next(
        item["path"] for item in project.index() if item["source"].endswith("cull_cs.hlsl")
    )
    assert "compute" in project.run("reflect", str(project.out / binary)).stdout
    assert json.loads(project.run("test", "--json").stdout)["diagnostics"] == []


def test_our_signature_is_the_one_that_microsofts_validator_gives():
    """dxil.dll signs through IDxcValidator::Validate, in place."""
    path = locate.find_dxc().path
    compiler, validator = dxc.load(path), ctypes.c_void_p()
    ctypes.CDLL(os.path.join(os.path.dirname(path), locate.SIGNER)).DxcCreateInstance(
        dxc.guid("8ca3e215-f728-4cf3-8cdd-88af917587a1"),
        dxc.guid("a6e82bd2-1fd7-4826-9811-2857e797f49a"),
        ctypes.byref(validator),
    )
    pointer, number = ctypes.c_void_p, ctypes.c_uint32
    validate = dxc.Method(3, ctypes.c_int32, pointer, number, pointer)
    tails = set()
    for length in range(1, 90):
        text = f"float4 main(float x : {'X' * length}) : SV_Target {{ return x * {length}; }}"
        made = compiler.compile(text.encode(), ["-T", "ps_6_0"]).data
        unsigned, blob = made[:4] + bytes(16) + made[20:], pointer()
        dxc._create_blob(compiler.utils, unsigned, len(unsigned), 0, ctypes.byref(blob))
        assert validate(validator, blob, 1, ctypes.byref(pointer())) == 0
        theirs = ctypes.string_at(dxc._blob_data(blob), dxc._blob_size(blob))
        assert sign.sign(unsigned) == theirs != unsigned
        tails.add((len(made) - 20) % 64)
    assert min(tails) < 56 <= max(tails)  # the padding has two forms


def test_paths_with_spaces_backslashes_and_another_letter_case(project):
    source = "my shaders/tête.hlsl"
    project.write(
        {
            "shaderbuild.toml": PROJECT + shader("my shaders/*.hlsl"),
            "include/sub/common.hlsli": COMMON,
            source: pixel("used(x)", '#include "SUB\\Common.HLSLI"'),
        }
    )
    assert project.build().compiled == 1
    assert project.build().compiled == 0
    header, before = project.root / "include/sub/common.hlsli", project.binary()
    times = header.stat()
    project.edit("include/sub/common.hlsli", "x * 2", "x * 7")
    os.utime(header, ns=(times.st_atime_ns, times.st_mtime_ns))  # and Windows has no change time
    assert project.build().compiled == 1 and project.binary() != before
    (project.root / source).rename(project.root / "moving").rename(
        project.root / "my shaders/Tête.hlsl"
    )
    project.build()
    assert project.binary(source="my shaders/Tête.hlsl")
    project.edit("my shaders/Tête.hlsl", "used(x)", "absent")
    assert places(project.build(status=1)) == [("my shaders/Tête.hlsl", 2, 47)]


def test_an_output_that_the_engine_holds_open(project):
    project.write(two_shaders()).build()
    path = project.out / project.artifact(source="a.hlsl")["path"]
    versions = [path.read_bytes()]

    project.edit("a.hlsl", "used(x)", "used(x) + 1")
    with held(path, SHARE_READ):
        assert codes(project.build(status=1)) == ["output-error"]
    assert project.binary(source="a.hlsl") == versions[0]

    with held(path, SHARE_READ):
        (project.out / ".staging").unlink(missing_ok=True)
        late = threading.Thread(target=lambda: versions.append(project.build().changed))
        late.start()
        wait_until((project.out / ".staging").exists)
    late.join()
    assert versions.pop() == [path.relative_to(project.out).as_posix()]

    project.edit("a.hlsl", "+ 1", "+ 2")
    with held(path, SHARE_READ | SHARE_DELETE):
        assert project.build().compiled == 1
    project.assert_as_clean()


def test_watch_follows_a_header_included_in_another_case(project):
    project.write(two_shaders() | {"a.hlsl": pixel("used(x)", '#include "COMMON.hlsli"')})
    with Watch(project) as watch:
        assert watch.next().compiled == 2
        project.edit("include/common.hlsli", "x * 2", "x * 9")
        assert watch.next(lambda summary: summary.changed).compiled == 1
        (project.root / "new").write_text(pixel("x"))
        (project.root / "new").rename(project.root / "c.hlsl")
        assert watch.next(lambda summary: summary.artifacts == 3).compiled == 1


# Not DXC's stack overflow, on which Wine ends only the thread: that takes `timeout` to notice.
_FAULT = """
import ctypes
from shaderbuild.api import Result, Stage
from shaderbuild.hooks import hook

@hook
def shaderbuild_stages(shader):
    return [Stage("fault", fault, needs=("source", "binary"))]

def fault(request):
    if request.inputs["source"] == "a.hlsl":
        ctypes.string_at(1, 100)
    return Result()
"""


def test_a_native_crash_costs_one_shader(project):
    project.write(two_shaders(PROJECT + 'plugins = ["fault.py"]\n') | {"fault.py": _FAULT})
    summary = project.build("-j", "1", status=1)
    assert (codes(summary), places(summary)[0][0]) == (["compiler-crash"], "a.hlsl")
    assert [item["source"] for item in project.index()] == ["b.hlsl"]


@pytest.fixture
def stuck(project, tmp_path):
    """Gives a function that waits for a worker to hang in a stage, and gives that process."""
    project.write(studio.files()).env["WITNESS"] = str(tmp_path)
    (tmp_path / "hold").touch()

    def worker():
        wait_until((tmp_path / "held").exists)
        return psutil.Process(int(next(tmp_path.glob("ran-*")).name.removeprefix("ran-")))

    yield worker
    (tmp_path / "hold").unlink()


def test_workers_die_with_their_parent(project, stuck):
    with project.start("build", "-j", "1") as process:
        worker = stuck()
        process.kill()
        worker.wait(60)


# Ctrl-C goes to every process of a console, so the build gets one of its own.
_PRESS = """
import ctypes, signal, subprocess, sys
ctypes.windll.kernel32.SetConsoleCtrlHandler(None, False)
signal.signal(signal.SIGINT, lambda *_: None)
build = subprocess.Popen(sys.argv[1:], stdin=subprocess.DEVNULL, stdout=sys.stdout, stderr=sys.stderr)
sys.stdin.readline()
assert ctypes.windll.kernel32.GenerateConsoleCtrlEvent(0, 0)
sys.exit(build.wait(60))
"""


@pytest.mark.parametrize(("command", "status"), [("build", 130), ("watch", 0)])
def test_ctrl_c_ends_it_and_its_workers_quietly(project, stuck, command, status):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(
        [sys.executable, "-c", _PRESS, *COMMAND, command, "-j", "1"],
        cwd=project.root,
        env=project.env,
        creationflags=subprocess.CREATE_NO_WINDOW,
        **pipes,
    ) as console:
        worker = stuck()
        _, said = console.communicate(b"\n", 90)
    assert console.returncode == status and b"Traceback" not in said, said
    worker.wait(60)
