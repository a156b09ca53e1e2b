"""A real S3 server, a proxy that makes a server fail, and machines that share a store."""

import contextlib
import os
import shutil
import socket
import subprocess
import threading
import time
import urllib.request

import build_tools

from helpers import SHARED_CACHE
from helpers.programs import conda_program
from helpers.redis import free_port
from helpers.workspace import Workspace

_USER, _PASSWORD = "tester", "only-for-tests"


class Minio(subprocess.Popen):
    def __init__(self, folder):
        self.port, self.bucket = free_port(), folder / "minio/builds"
        self.bucket.mkdir(parents=True)
        settings = {"ROOT_USER": _USER, "ROOT_PASSWORD": _PASSWORD}
        settings |= {"UPDATE": "off", "BROWSER": "off", "CALLHOME_ENABLE": "off"}
        options = ["--quiet", "--address", f"127.0.0.1:{self.port}", self.bucket.parent]
        super().__init__(
            [conda_program("minio", "minio-server"), "server", *options],
            env={"HOME": folder, **{f"MINIO_{name}": value for name, value in settings.items()}},
            stdout=subprocess.DEVNULL,
        )
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        for _ in range(600):
            with contextlib.suppress(OSError):
                direct.open(f"http://127.0.0.1:{self.port}/minio/health/cluster").close()
                return
            time.sleep(0.05)
        self.kill()
        raise TimeoutError("MinIO did not start")

    def __exit__(self, *error):
        self.kill()
        super().__exit__(*error)

    def variables(self, port=None):
        """With these, no client has a reason to ask a cloud for an endpoint or a credential."""
        return {
            "SCCACHE_BUCKET": self.bucket.name,
            "SCCACHE_REGION": "us-east-1",
            "SCCACHE_ENDPOINT": f"http://127.0.0.1:{port or self.port}",
            "AWS_ACCESS_KEY_ID": _USER,
            "AWS_SECRET_ACCESS_KEY": _PASSWORD,
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "NO_PROXY": "127.0.0.1",
        }


class Proxy:
    """Forwards a loopback port. `on_request` sees what a client sends, and may set a fault."""

    def __init__(self, upstream):
        self._upstream, self._sockets = upstream, [socket.create_server(("127.0.0.1", 0))]
        self.port = self._sockets[0].getsockname()[1]
        self.requests = []
        self.on_request = lambda data: None
        self.delay_s = 0  # for each read from a client
        self.hangs = False
        self.refuses_uploads = None  # an HTTP status
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.die()

    def die(self, keeps_listening=False):
        for own in self._sockets[keeps_listening:]:
            with contextlib.suppress(OSError):
                own.shutdown(socket.SHUT_RDWR)
            own.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._sockets[0].accept()
                server = socket.create_connection(("127.0.0.1", self._upstream))
                self._sockets += [client, server]
                for ends in ((client, server, True), (server, client, False)):
                    threading.Thread(target=self._copy, args=ends, daemon=True).start()

    def _copy(self, source, target, is_request):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 20):
                if is_request:
                    self.requests.append(data[:200])
                    self.on_request(data)
                    time.sleep(self.delay_s)
                    if self.refuses_uploads and data.startswith(b"PUT "):
                        return self._refuse(source)
                if not self.hangs:
                    target.sendall(data)
            target.shutdown(socket.SHUT_WR)
        return None

    def _refuse(self, client):
        head = f"HTTP/1.1 {self.refuses_uploads} No\r\nContent-Length: 0\r\nConnection: close"
        client.sendall(f"{head}\r\n\r\n".encode())
        while client.recv(1 << 20):
            pass


def set_variables(monkeypatch, variables):
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))


class Machine(Workspace):
    """A checkout and a cache of its own. Its compilers, if it has any, are at another path."""

    def __init__(self, folder, like=None, has_compilers=True):
        self.cache = folder / "cache"
        self.cache.mkdir(parents=True)
        if has_compilers:
            (self.cache / "toolchains").symlink_to(SHARED_CACHE / "toolchains")
        super().__init__(folder / "checkout")
        if like:
            shutil.rmtree(self.root)
            shutil.copytree(like.root, self.root, ignore=shutil.ignore_patterns("wheels"))

    def run(self, command, *options):
        return super().run(command, "--cache", self.cache, *options)

    def built(self, *options):
        self.wheel = self.build(*options)
        return self.last.json["wheels"][0]


def compiled(result):
    return sorted(step["title"] for step in result["timings"]["steps"])


class Warnings(build_tools.Reporter):
    def __init__(self):
        self.warnings = []

    def warn(self, message):
        self.warnings.append(message)
