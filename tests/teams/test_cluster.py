"""`build --cluster`, with real Dask processes."""

import contextlib
import json
import shutil
import subprocess
from pathlib import Path

import pytest

import shaderbuild_backend_dxil
from samples import PROJECT, codes, shader, two_shaders
from shaderbuild_frontend_hlsl import locate
from teams import servers, studio
from teams.studio import ARTIFACTS, colleague, warnings

ONE_WORKER = ("-j", "1")


def witness(scheduler, name):
    (folder := scheduler.folder / f"witness-{name}").mkdir(exist_ok=True)
    return folder


def join(stack, scheduler, **environments):
    seen = {name: {"WITNESS": str(witness(scheduler, name))} for name in environments}
    return scheduler.workers(stack, **{n: env | seen[n] for n, env in environments.items()})


def children(scheduler, name):
    """The processes in which that worker has run the witness stage."""
    return set(witness(scheduler, name).glob("ran-*"))


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with contextlib.ExitStack() as stack:
        scheduler = stack.enter_context(servers.Scheduler(tmp_path_factory.mktemp("dask")))
        join(stack, scheduler, good={})
        yield scheduler


@pytest.fixture
def stack():
    with contextlib.ExitStack() as stack:
        yield stack


def build(project, cluster, *args, **options):
    return project.build("--cluster", cluster.address, *ONE_WORKER, *args, **options)


def test_outputs_equal_a_local_build_and_the_compiler_stays_warm(project, cluster, alone):
    project.write(studio.files()).env["WITNESS"] = str(witness(cluster, "local"))
    summary = build(project, cluster)
    assert (summary.compiled, summary.diagnostics) == (ARTIFACTS, alone.summary.diagnostics)
    assert project.outputs() == alone.outputs()
    warm = children(cluster, "good")
    assert len(warm) == 1 and not children(cluster, "local")
    project.edit("include/common.hlsli", "x * 2", "x * 9")
    assert build(project, cluster).compiled == ARTIFACTS // 2
    assert children(cluster, "good") == warm
    project.assert_as_clean()


def test_only_the_scouts_run_here(project, cluster, tmp_path):
    project.write(studio.files())
    build(project, cluster, "--profile", str(profile := tmp_path / "profile.json"))
    events = [e for e in json.loads(profile.read_bytes())["traceEvents"] if "cat" in e]
    here = min(events, key=lambda event: event["ts"])["tid"]
    # One for each source, and one more for the header that few variants include.
    # Placing a warning reads files but names no source, so it has none to carry.
    ran = sorted(event["cat"] for event in events if event["tid"] == here)
    assert ran == ["place-notes", "slice", "slice", "slice"]


def test_debug_information_and_errors_equal_a_local_builds(project, cluster):
    project.write(studio.files()).edit(
        "shaderbuild.toml", "[project]", "[project]\ndebug_info = true"
    )
    project.edit("b.hlsl", "other(x) * N", "other(x) * N\n#if N == 3\n+ nonsense\n#endif\n")
    twin = colleague(project, "twin")
    expected = twin.build(status=1)
    assert "compile-error" in codes(expected)
    assert build(project, cluster, status=1).diagnostics == expected.diagnostics
    assert project.outputs() == twin.outputs()


def test_a_shader_that_crashes_the_compiler_costs_only_itself(project, cluster, alone):
    project.write(
        studio.files(
            shader("bad/crash.hlsl", 'targets = ["dxil"]\nslice = false\nvariants = { N = [1, 2] }')
        )
    )
    project.write({"bad/crash.hlsl": studio.CRASH})
    summary = build(project, cluster, status=1)
    assert {*codes(summary)} == {"compile-warning", "compiler-crash"}
    assert project.outputs() == alone.outputs()


def test_workers_that_differ_are_refused_by_name(project, cluster, stack, tmp_path, alone):
    library = Path(locate.find_dxc().path)
    (other := tmp_path / library.name).write_bytes(library.read_bytes() + b"\0")
    package = Path(shaderbuild_backend_dxil.__file__).parent
    changed = shutil.copytree(package, tmp_path / "code" / package.name)
    (changed / "sign.py").write_text("def sign(data): return data\n")
    join(
        stack,
        cluster,
        olddxc={"SHADERBUILD_DXC": str(other)},
        oldcode={"PYTHONPATH": str(changed.parent)},
    )
    code, compiler = sorted(warnings(build(project.write(studio.files()), cluster), "cluster"))
    assert "worker oldcode at" in code and "refused: its `shaderbuild_backend_dxil` is" in code
    assert "worker olddxc at" in compiler and f"its compiler, {other}, differs" in compiler
    assert not children(cluster, "oldcode") and not children(cluster, "olddxc")
    assert project.outputs() == alone.outputs()


def test_a_killed_workers_share_goes_to_the_others(project, cluster, stack, alone):
    (doomed,) = join(stack, cluster, doomed={})
    project.write(studio.files()).env["WITNESS"] = str(here := witness(cluster, "here"))
    (pause := witness(cluster, "good") / "hold").touch()  # or it might do all the work

    def accident():
        doomed.kill()
        pause.unlink()

    where = ("--cluster", cluster.address, *ONE_WORKER)
    summary = studio.interrupted(project, witness(cluster, "doomed"), accident, *where)
    assert (summary.diagnostics, project.outputs()) == (alone.summary.diagnostics, alone.outputs())
    assert not list(here.glob("ran-*"))


def test_a_worker_that_goes_silent_is_dropped(project, stack, tmp_path, alone):
    """As when its machine loses power, which closes no connection."""
    scheduler = stack.enter_context(servers.Scheduler(tmp_path / "dask"))
    (frozen,) = join(stack, scheduler, frozen={})
    files = studio.files()
    files["witness.py"] += "from shaderbuild_cluster import link\nlink._SILENCE_SECONDS = 6\n"
    where = ("--cluster", scheduler.address, *ONE_WORKER)
    held = witness(scheduler, "frozen")
    summary = studio.interrupted(project.write(files), held, frozen.process.suspend, *where)
    assert "is dropped: it has not answered for 6 s" in warnings(summary, "cluster")[0]
    assert project.outputs() == alone.outputs()


def test_losing_a_tls_scheduler_finishes_the_build_here(project, stack, tmp_path, alone):
    studio.need("openssl")
    pem = tmp_path / "team.pem"
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=team"
    subprocess.run([*make.split(), "-keyout", pem, "-out", pem], check=True, capture_output=True)
    names = ["CA_FILE", *(f"{role}__CERT" for role in ("SCHEDULER", "WORKER", "CLIENT"))]
    tls = {f"DASK_DISTRIBUTED__COMM__TLS__{name}": str(pem) for name in names}
    scheduler = stack.enter_context(servers.Scheduler(tmp_path / "dask", tls, "tls"))
    join(stack, scheduler, one={})
    project.write(studio.files()).env.update(tls)
    where = ("--cluster", scheduler.address, *ONE_WORKER)
    summary = studio.interrupted(project, witness(scheduler, "one"), scheduler.kill, *where)
    (message,) = warnings(summary, "cluster")
    assert f"the cluster at {scheduler.address} was lost" in message
    assert project.outputs() == alone.outputs()


def test_an_absent_scheduler_costs_one_warning(project, alone):
    address = f"tcp://{servers.HOST}:{servers.free_ports(1)[0]}"
    (message,) = warnings(project.write(studio.files()).build("--cluster", address), "cluster")
    assert "check its host and port" in message and project.outputs() == alone.outputs()


def test_severity_can_make_an_absent_scheduler_an_error(project):
    project.write(two_shaders(f'{PROJECT}severity.cluster = "error"\n'))
    address = f"tcp://{servers.HOST}:{servers.free_ports(1)[0]}"
    (found,) = project.build("--cluster", address, status=1).diagnostics
    assert (found["code"], found["severity"]) == ("cluster", "error")


@pytest.mark.parametrize("address", ["farm", "tcp://127.0.0.1:99999"])
def test_a_bad_address_is_refused(project, address):
    done = project.write(studio.files()).run("build", "--cluster", address, status=2)
    assert "write tcp://HOST:PORT" in done.stderr
