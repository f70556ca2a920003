"""Real servers on loopback, for the tests and for benchmarks/teams.py."""

import contextlib
import json
import os
import queue
import socket
import sys
import threading
import time

import psutil
from obstore.store import S3Store

HOST = "127.0.0.1"
KEY, SECRET = "AKIADUMMYKEYFORTESTS", "dummy-secret-for-tests"
CREDENTIALS = {
    "AWS_ACCESS_KEY_ID": KEY,
    "AWS_SECRET_ACCESS_KEY": SECRET,
    "AWS_EC2_METADATA_DISABLED": "true",
    "NO_PROXY": HOST,
    "no_proxy": HOST,
}


def free_ports(count):
    with contextlib.ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server((HOST, 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in sockets]


class Server:
    def __init__(self, command, folder, env=None):
        folder.mkdir(parents=True, exist_ok=True)
        self.log = folder / "log"
        with self.log.open("wb") as log:
            self.process = psutil.Popen(
                command, cwd=folder, env=os.environ | (env or {}), stdout=log, stderr=log
            )

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.kill()

    def kill(self):
        if self.process.poll() is None:
            self.process.kill()
        self.process.wait()

    def wait_for(self, ready):
        deadline = time.monotonic() + 90
        while True:
            with contextlib.suppress(OSError):
                if ready():
                    return
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise RuntimeError(f"the server did not start:\n{self.log.read_text()[-3000:]}")
            time.sleep(0.05)

    def wait_for_log(self, text):
        self.wait_for(lambda: text in self.log.read_text())


class S3(Server):
    """SeaweedFS, with a bucket named `shaders` that only KEY may use."""

    def __init__(self, folder):
        parts = [f"-{part}.port" for part in ("master", "volume", "filer", "s3")]
        ports = dict(zip([*parts, *(f"{p}.grpc" for p in parts)], free_ports(8), strict=True))
        self.port, self.endpoint = ports["-s3.port"], f"http://{HOST}:{ports['-s3.port']}"
        user = {"name": "tests", "credentials": [{"accessKey": KEY, "secretKey": SECRET}]}
        folder.mkdir(parents=True)
        (folder / "s3.json").write_text(json.dumps({"identities": [user | {"actions": ["Admin"]}]}))
        command = ["weed", "server", "-dir=.", f"-ip={HOST}", f"-ip.bind={HOST}", "-s3"]
        command += ["-s3.config=s3.json", "-s3.port.iceberg=0", "-master.telemetry=false"]
        command += ["-master.volumeSizeLimitMB=256", "-volume.max=20", "-volume.minFreeSpace=0"]
        command += ["-master.peers=none"]
        command += [f"{flag}={port}" for flag, port in ports.items()]
        super().__init__(command, folder, CREDENTIALS)

    def ready(self):
        """It takes no writes for its first ten seconds. The first one makes the bucket."""
        self.wait_for(lambda: not socket.create_connection((HOST, self.port)).close())
        options = {"endpoint": self.endpoint, "client_options": {"allow_http": True}}
        store = S3Store("shaders", access_key_id=KEY, secret_access_key=SECRET, **options)
        for number in range(3):
            store.put(f"probes/{number}", os.urandom(100_000))
        return self


class Scheduler(Server):
    def __init__(self, folder, env=None, protocol="tcp"):
        port, http = free_ports(2)
        self.address, self.folder, self.env = f"{protocol}://{HOST}:{port}", folder, env or {}
        command = [sys.executable, "-m", "dask", "scheduler", "--host", HOST, "--port", str(port)]
        command += ["--protocol", protocol, "--no-dashboard", f"--dashboard-address={HOST}:{http}"]
        super().__init__(command, folder, env)

    def workers(self, stack, threads=1, **environments):
        """By name, each with a store and a working folder of its own."""
        started = []
        for name, env in environments.items():
            folder = self.folder / name
            command = [sys.executable, "-m", "dask", "worker", self.address, "--name", name]
            command += ["--host", HOST, "--nthreads", str(threads), "--no-nanny", "--no-dashboard"]
            command += [f"--dashboard-address={HOST}:0", f"--local-directory={folder}"]
            env = self.env | {"SHADERBUILD_CACHE": str(folder / "cache")} | env
            started.append(stack.enter_context(Server(command, folder, env)))
        for worker in started:
            worker.wait_for_log("Registered to")
        return started


class Relay:
    """Passes bytes to a port on loopback and back, the answers `delay` seconds late."""

    def __init__(self, port, delay=0.0):
        self.sent = bytearray()  # all that clients have sent
        self._listener = socket.create_server((HOST, 0))
        self.port = self._listener.getsockname()[1]
        self._start(self._accept, port, delay)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self._listener.close()

    def _accept(self, port, delay):
        while True:
            near, far = self._listener.accept()[0], socket.create_connection((HOST, port))
            for source, target, late, log in ((near, far, 0, self.sent), (far, near, delay, None)):
                target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                line = queue.SimpleQueue()
                self._start(self._read, source, line, late, log)
                self._start(self._write, target, line)

    def _read(self, source, line, delay, log):
        data = True
        while data:
            data = source.recv(1 << 20)
            line.put((time.monotonic() + delay, data))
            if log is not None:
                log += data

    def _write(self, target, line):
        while (item := line.get())[1]:
            time.sleep(max(0, item[0] - time.monotonic()))
            target.sendall(item[1])
        target.shutdown(socket.SHUT_WR)

    def _start(self, function, *args):
        threading.Thread(target=_until_closed, args=(function, *args), daemon=True).start()


def _until_closed(function, *args):
    with contextlib.suppress(OSError):
        function(*args)
