"""The shared cache, in a folder and on a real S3 server."""

import contextlib
import http.server
import json
import shutil
import signal
import socket
import sys
import threading
import zlib

import pytest
import xxhash
from msgspec import msgpack

from harness import wait_until
from samples import COMMON, PROJECT, two_shaders
from shaderbuild_remote import formats
from teams import servers, studio
from teams.studio import ARTIFACTS, colleague, warnings
from watching import Watch

WRITER = {"SHADERBUILD_REMOTE_MODE": "read-write"}
CODE = "remote-cache"


@pytest.fixture(scope="module", autouse=True)
def weed(tmp_path_factory):
    """It warms up while the tests that need no server run."""
    started = [servers.S3(tmp_path_factory.mktemp("s3") / "server")] if shutil.which("weed") else []
    yield started
    for server in started:
        server.kill()


@pytest.fixture
def s3(weed, tmp_path):
    studio.need("weed")
    if weed[-1].process.poll() is not None:
        weed.append(servers.S3(tmp_path / "server"))
    return weed[-1].ready()


def on_s3(project, endpoint, prefix, extra=""):
    table = f'[remote]\nurl = "s3://shaders/{prefix}"\nendpoint = "{endpoint}"\n{extra}'
    project.env |= servers.CREDENTIALS | WRITER
    return project.write(studio.files(table))


@pytest.fixture
def share(project, tmp_path):
    """An empty shared folder that `project` writes to."""
    (folder := tmp_path / "share").mkdir()
    project.write(two_shaders())
    project.env |= WRITER | {"SHADERBUILD_REMOTE": str(folder)}
    return folder


def objects(share, kind):
    return sorted(share.glob(f"v1/*/{kind}/*"))


def replace(path, data):
    """As a sound writer would: under its digest."""
    path.unlink()
    path.with_name(xxhash.xxh3_128_hexdigest(data)).write_bytes(data)


def test_a_server_that_never_answers_costs_one_warning(project, alone):
    with socket.create_server((servers.HOST, 0)) as mute:
        on_s3(project, f"http://{servers.HOST}:{mute.getsockname()[1]}", "mute", "timeout = 0.5")
        (message,) = warnings(project.build(), CODE)
    assert "took more than 0.5 s" in message
    assert project.outputs() == alone.outputs()


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_ctrl_c_does_not_wait_for_uploads(project):
    project.write(studio.files()).build("--only", "a.hlsl")
    with socket.create_server((servers.HOST, 0)) as mute:
        mute.settimeout(60)
        on_s3(project, f"http://{servers.HOST}:{mute.getsockname()[1]}", "mute", "timeout = 100")
        with project.start("build") as process:
            try:
                with mute.accept()[0]:
                    process.send_signal(signal.SIGINT)
                    assert process.wait(10) == 130
            finally:
                process.kill()


@contextlib.contextmanager
def refusing(heard, status=403):
    """A server that quotes each request back in its refusal."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            heard.append(f"{self.path}\n{self.headers}")
            self.send_error(status, explain=heard[-1])

    with http.server.HTTPServer((servers.HOST, 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://{servers.HOST}:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize("scheme", ["s3", "az", "gs"])
def test_no_provider_prints_a_credential(project, scheme):
    account = {"disable_oauth": True, "client_email": "", "private_key": "", "private_key_id": ""}
    project.env |= servers.CREDENTIALS | {
        "AWS_SESSION_TOKEN": "hush",
        "AZURE_STORAGE_ACCOUNT_NAME": "dummy",
        "AZURE_STORAGE_SAS_KEY": "sv=1&sig=hush",
        "GOOGLE_SERVICE_ACCOUNT_KEY": json.dumps(account),
    }
    with refusing(heard := []) as endpoint:
        table = f'[remote]\nurl = "{scheme}://shaders/team"\nendpoint = "{endpoint}"\n'
        done = project.write(two_shaders(table + PROJECT)).run("build")
    assert "shaders" in heard[0] and ("hush" in heard[0] or scheme == "gs")
    assert "HTTP 403" in done.stderr and "hush" not in done.stdout + done.stderr


def test_a_wrong_endpoint_is_named_with_what_is_wrong(project):
    with refusing([], 200) as web:
        for endpoint, cause in (
            (f"http://{servers.HOST}:{servers.free_ports(1)[0]}", "refuses connections"),
            (web, "answers, but not as a storage service"),
            (web.replace("http", "https"), "does not speak TLS"),
        ):
            table = f'[remote]\nurl = "s3://shaders/team"\nendpoint = "{endpoint}"\n'
            project.env |= servers.CREDENTIALS | WRITER
            (message,) = warnings(project.write(two_shaders(table + PROJECT)).build(), CODE)
            assert f"{endpoint} {cause}" in message
    project.edit("shaderbuild.toml", endpoint, f"http://{servers.HOST}:99999")
    assert "has the port 99999" in project.run("build", status=2).stderr


def test_a_hit_needs_the_same_headers(project, share):
    project.build()
    other = colleague(project, "other")
    other.write({"common.hlsli": COMMON.replace("x * 2", "x * 5")})  # earlier on the search path
    assert other.build().compiled == 1
    assert other.binary(source="a.hlsl") != project.binary(source="a.hlsl")
    assert colleague(other, "third").stages_run() == []
    other.env["SHADERBUILD_REMOTE_MODE"] = "off"
    other.assert_as_clean()


def test_the_default_only_reads_and_older_results_go_up_later(project, share):
    del project.env["SHADERBUILD_REMOTE_MODE"]
    assert project.build().compiled == 2
    assert list(share.iterdir()) == []
    project.env |= WRITER
    assert project.build().compiled == 0
    written = objects(share, "*")
    assert colleague(project, "other").stages_run() == []
    assert objects(share, "*") == written


SLOW_UPLINK = """
import time
from shaderbuild_remote import bucket, writer

writer._PACK_BYTES, writer._BACKLOG = 0, 4
put = bucket.Bucket.put
bucket.Bucket.put = lambda *args: time.sleep(0.3) or put(*args)
"""


def test_a_build_that_outruns_its_uploads_still_shares_everything(project, share):
    manifest = PROJECT + 'plugins = ["uplink.py"]\n'
    project.write(two_shaders(manifest) | {"uplink.py": SLOW_UPLINK})
    assert project.build().diagnostics == []
    assert colleague(project, "other").stages_run() == []


def test_an_absent_share_is_not_made_and_is_tried_again(project, share):
    share.rmdir()
    assert len(warnings(project.build(), CODE)) == 1
    assert not share.exists()
    share.mkdir()
    assert project.build().diagnostics == []
    assert colleague(project, "other").build().compiled == 0


@pytest.mark.parametrize("kind", ["packs", "indexes"])
def test_damage_costs_one_warning_and_a_writer_mends_it(project, share, kind):
    project.build()
    (path,) = objects(share, kind)
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)
    other = colleague(project, "other")
    summary = other.build()
    (message,) = warnings(summary, CODE)
    assert "does not match its digest" in message
    assert (summary.compiled, other.outputs()) == (2, project.outputs())
    third = colleague(project, "third").build()
    assert (third.compiled, third.diagnostics) == (0, [])


def test_an_expired_pack_is_a_plain_miss(project, share):
    project.build()
    shutil.rmtree(objects(share, "packs")[0].parent)
    summary = colleague(project, "other").build()
    assert (summary.compiled, summary.diagnostics) == (2, [])


def rewrite(share, result=lambda packed: None, shape=lambda shape: shape):
    """Change every result and list of files, and keep the digests right."""
    (pack,), (path,) = objects(share, "packs"), objects(share, "indexes")
    index, data, rows, shapes = formats.read_index(path.read_bytes()), b"", [], {}
    for row in index.all():
        stored = zlib.decompress(pack.read_bytes()[row.start : row.end])
        result(packed := msgpack.decode(stored, type=formats.Packed))
        start, data = len(data), data + zlib.compress(msgpack.encode(packed))
        if row.shape in index.shapes:
            changed = msgpack.encode(shape(msgpack.decode(index.shapes[row.shape])))
            row = row._replace(shape=xxhash.xxh3_128_digest(changed))
            shapes[row.shape] = changed
        rows.append(row._replace(start=start, end=len(data)))
    replace(pack, data)
    rows = [row._replace(pack=xxhash.xxh3_128_digest(data)) for row in rows]
    replace(path, formats.write_index(rows, shapes))


def test_a_result_cannot_name_a_path_outside_the_output_folder(project, share):
    project.build()
    rewrite(share, result=lambda packed: packed.publish.update({"binary": "../outside"}))
    other = colleague(project, "other")
    (message,) = warnings(other.build(), CODE)
    assert "outside the output folder" in message
    assert other.outputs() == project.outputs() and not (other.root / "outside").exists()


def test_an_index_cannot_name_code_to_run(project, share):
    project.build()
    rewrite(share, shape=lambda shape: [(path, "builtins:print") for path, _ in shape])
    done = colleague(project, "other").run("build")
    assert "never shared" in done.stderr and "float4" not in done.stdout


def test_many_indexes_are_merged_and_lose_nothing(project, share):
    project.build()
    (path,) = objects(share, "indexes")
    index = formats.read_index(path.read_bytes())
    path.unlink()
    rows = index.all()
    # The project's own rows go in the smallest, which are the ones that get merged.
    others = [[rows[0]._replace(action=bytes([n, k]) * 8) for k in (0, 1)] for n in range(30)]
    for some in [[row] for row in rows] + others:
        data = formats.write_index(some, index.shapes)
        path.with_name(xxhash.xxh3_128_hexdigest(data)).write_bytes(data)
    before = len(objects(share, "indexes"))
    assert colleague(project, "other").stages_run() == []
    assert len(objects(share, "indexes")) == before - 15
    assert colleague(project, "third").stages_run() == []


def test_a_watch_shares_what_it_builds(project, share):
    with Watch(project) as watch:
        watch.next()
        project.edit("a.hlsl", "used(x)", "used(x) + 1")
        watch.next(lambda summary: summary.changed)
        wait_until(lambda: len(objects(share, "indexes")) == 2)
    assert colleague(project, "other").stages_run() == []


@pytest.mark.parametrize(
    ("table", "said"),
    [
        ('url = "s3://key:hush@shaders/x"', "[remote]: `url` must be a folder, or s3://"),
        ('url = "az://shaders/x?sig=hush"', "credentials come from the provider's own"),
        ('url = "s3://shaders"\nendpoint = "http://me:hush@127.0.0.1:1"', "`endpoint` must be"),
        ('url = "share"\nsecret = "hush"', "unknown field `secret`"),
        ('url = "share"\nmode = "write"', "'write' is not allowed"),
    ],
)
def test_bad_settings_are_refused_without_being_echoed(project, table, said):
    done = project.write({"shaderbuild.toml": f"[remote]\n{table}\n"}).run("build", status=2)
    assert said in done.stderr and "hush" not in done.stderr


def test_a_fresh_machine_runs_nothing_and_makes_few_requests(project, s3, alone):
    with servers.Relay(s3.port) as relay:
        first = on_s3(project, f"http://{servers.HOST}:{relay.port}", "fresh").build()
        assert (first.compiled, first.diagnostics) == (ARTIFACTS, alone.summary.diagnostics)
        relay.sent.clear()
        other = colleague(project, "other")
        assert other.stages_run() == []
        assert relay.sent.count(b" HTTP/1.1\r\n") == 3  # the listing, an index and a pack
    assert other.outputs() == alone.outputs()
    assert other.build().diagnostics == alone.summary.diagnostics != []
    stored = [*project.cache.rglob("*"), *other.cache.rglob("*"), *project.root.rglob("*")]
    for data in (path.read_bytes() for path in stored if path.is_file()):
        assert servers.SECRET.encode() not in data and servers.KEY.encode() not in data


def test_credentials_come_from_an_aws_profile(project, s3, tmp_path):
    on_s3(project, s3.endpoint, "profile")
    del project.env["AWS_ACCESS_KEY_ID"], project.env["AWS_SECRET_ACCESS_KEY"]
    (file := tmp_path / "credentials").write_text(
        f"[team]\naws_access_key_id={servers.KEY}\naws_secret_access_key={servers.SECRET}\n"
    )
    project.env |= {"AWS_SHARED_CREDENTIALS_FILE": str(file), "AWS_PROFILE": "team"}
    assert warnings(project.build("--target", "dxil", "--only", "a.hlsl"), CODE) == []
    assert colleague(project, "other").build("--target", "dxil").compiled == 6


def test_a_wrong_secret_costs_one_warning(project, s3):
    on_s3(project, s3.endpoint, "denied").env["AWS_SECRET_ACCESS_KEY"] = "wrong"
    (message,) = warnings(project.build("--target", "dxil"), CODE)
    assert "HTTP 403: check the credentials" in message


def test_a_server_killed_in_mid_build_costs_one_warning(project, s3, tmp_path, alone):
    on_s3(project, s3.endpoint, "killed").build("--only", "a.hlsl")
    other = colleague(project, "other")
    other.env["WITNESS"] = str(tmp_path / "witness")
    summary = studio.interrupted(other, tmp_path / "witness", s3.kill)
    (message,) = warnings(summary, CODE)
    assert "cannot be reached" in message or "refuses connections" in message
    assert (summary.compiled, other.outputs()) == (ARTIFACTS // 2, alone.outputs())


@pytest.mark.parametrize(("severity", "said"), [("error", [CODE]), ("off", [])])
def test_severity_applies_to_an_absent_share(project, tmp_path, severity, said):
    project.env["SHADERBUILD_REMOTE"] = str(tmp_path / "absent")
    project.write(two_shaders(f'{PROJECT}severity.{CODE} = "{severity}"\n'))
    assert [each["code"] for each in project.build(status=len(said)).diagnostics] == said
