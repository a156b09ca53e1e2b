"""Real git repositories for tests."""

import socket
import subprocess
import time
from contextlib import contextmanager

from helpers import write_files
from helpers.wheels import output_of

SETTINGS = ("user.name=Test", "user.email=test@example.org", "protocol.file.allow=always")


class Repository:
    def __init__(self, path, files=None):
        self.path = path
        path.mkdir(parents=True, exist_ok=True)
        self.git("init", "--quiet", "--initial-branch=main")
        if files is not None:
            self.commit(files)

    def git(self, *arguments):
        settings = [part for setting in SETTINGS for part in ("-c", setting)]
        return output_of("git", *settings, "-C", self.path, *arguments)

    def commit(self, files=(), message="change"):
        write_files(self.path, dict(files))
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "-m", message)
        return self.head

    @property
    def head(self):
        return self.git("rev-parse", "HEAD").strip()

    def add_submodule(self, other, path, url=None):
        self.git("submodule", "add", "--quiet", str(other.path), path)
        if url:
            self.git("config", "--file=.gitmodules", f"submodule.{path}.url", url)
        return self.commit()


@contextmanager
def git_daemon(folder):
    """Serves the repositories in `folder` on loopback and yields their base URL."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    daemon = output_of("git", "--exec-path").strip() + "/git-daemon"
    options = ["--export-all", "--reuseaddr", "--listen=127.0.0.1", f"--port={port}"]
    with subprocess.Popen([daemon, *options, f"--base-path={folder}"]) as process:
        try:
            for _ in range(200):
                with socket.socket() as client:
                    if client.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.02)
            yield f"git://127.0.0.1:{port}"
        finally:
            process.terminate()
