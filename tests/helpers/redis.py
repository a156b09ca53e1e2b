"""A real Redis server on loopback."""

import socket
import subprocess
import time

from helpers.programs import conda_program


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
        super().__init__(
            [conda_program("redis-server", "redis-server"), *options],
            cwd=folder,
            stdout=subprocess.DEVNULL,
        )
        wait_for_port(self.port)

    def __exit__(self, *error):
        self.kill()
        super().__exit__(*error)

    def variables(self, port=None):
        return {"SCCACHE_REDIS_ENDPOINT": f"tcp://127.0.0.1:{port or self.port}"}

    def command(self, line):
        with socket.create_connection(("127.0.0.1", self.port)) as client:
            client.sendall(f"{line}\r\n".encode())
            return client.recv(1 << 16).decode().strip()
