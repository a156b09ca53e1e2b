"""A real Redis server on loopback."""

import functools
import socket
import subprocess
import time

from build_tools import Options, Reporter
from build_tools._toolchains import conda


@functools.cache
def program():
    def install(prefix):
        conda.install(conda.solve(["redis-server"], None, prefix.parent), prefix, prefix.parent)

    cache = Options().open_cache(Reporter())
    return cache.folder("toolchains", "redis-for-tests", install) / "bin/redis-server"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_for_port(port):
    deadline = time.monotonic() + 30
    while time.monotonic() < deadline:
        with socket.socket() as client:
            if client.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.02)
    raise TimeoutError(port)


class Redis(subprocess.Popen):
    def __init__(self, folder):
        self.port = free_port()
        options = ["--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        super().__init__([program(), *options], cwd=folder, stdout=subprocess.DEVNULL)
        wait_for_port(self.port)
