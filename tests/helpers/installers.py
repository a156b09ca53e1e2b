"""Fresh environments for pip and uv, and a folder served on loopback."""

import contextlib
import functools
import os
import sys
import sysconfig
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from helpers.wheels import output_of


class Environment:
    """Empty, but for a view of the torch that is installed here, which is too large to fetch."""

    def __init__(self, folder):
        output_of(sys.executable, "-m", "venv", "--without-pip", folder)
        self.python = folder / "bin/python"
        [self.site] = folder.glob("lib/*/site-packages")

    def install(self, installer, *arguments, **variables):
        command = {
            "pip": ["pip", "--python", self.python, "install", "--no-cache-dir"],
            "uv": ["uv", "pip", "install", "--python", self.python, "--no-cache"],
        }[installer]
        output_of(
            sys.executable, "-m", *command, "--no-deps", *arguments, env=os.environ | variables
        )
        (self.site / "torch.pth").write_text(sysconfig.get_path("purelib"))

    def run(self, *arguments):
        return output_of(self.python, *arguments, cwd=self.site)


@contextlib.contextmanager
def serving(folder: Path):
    requests = []

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *arguments):
            requests.append(self.path)

    handler = functools.partial(Handler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", requests
        server.shutdown()
