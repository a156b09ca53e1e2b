"""A workspace whose fork is a git repository that moves on."""

import shutil

from helpers import snapshot
from helpers.git import Repository
from helpers.workspace import FORK, run_cli

LINES = "".join(f"int line_{n}() {{ return {n}; }}\n" for n in range(30))


def own_text(name):
    """A file with unique content."""
    return "".join(f"int {name}_{n}() {{ return {n}; }} // of {name}\n" for n in range(8))


def statuses(report):
    return {patch["name"]: patch["status"] for patch in report["patches"]}


class Pinned:
    def __init__(self, workspace, remote):
        shutil.rmtree(workspace.fork)
        self.workspace = workspace
        self.remote = Repository(remote, FORK)
        self.pin()

    def pin(self, files=(), source=(), **recipe):
        """Commits `files` and pins the result."""
        self.old = self.remote.commit(files) if files else self.remote.head
        pin = {"git": str(self.remote.path), "commit": self.old}
        self.workspace.recipe(source=pin | dict(source), **recipe)

    def move(self, *pairs, files=()):
        for old, new in zip(pairs[::2], pairs[1::2], strict=True):
            (self.remote.path / new).parent.mkdir(parents=True, exist_ok=True)
            (self.remote.path / old).rename(self.remote.path / new)
        return self.remote.commit(files)

    def patch(self, files, name="0001-change.patch", message=""):
        """Saves as a patch what writing `files` does to the remote's head."""
        self.remote.commit(files)
        self.workspace.patch(message + self.remote.git("diff", "--binary", "HEAD~", "HEAD"), name)
        self.remote.git("reset", "--quiet", "--hard", "HEAD~")

    def run(self, *options):
        return run_cli("-C", self.workspace.root, "bump", *options)

    def bump(self, *options, pin="main", code=0):
        run = self.run("--pin", pin, "--json", *options)
        assert run.code == code, run.err + run.out
        return run.json

    def refuses(self, options, code, *phrases):
        before = self.state()
        assert self.run(*options).refused(code, *phrases)
        assert self.state() == before
        return True

    def state(self):
        files = snapshot(self.workspace.root)
        return {path: content for path, content in files.items() if ".git" not in path.split("/")}

    def built(self, path):
        """A file as a build would see it."""
        import build_tools

        return build_tools.plan(self.workspace.load()).sources.read(path).decode()

    def units(self):
        return sorted(unit["source"] for unit in self.workspace.plan()["units"])

    def as_repository(self):
        self.repository = Repository(self.workspace.root)
        self.repository.git("config", "user.name", "Test")
        self.repository.git("config", "user.email", "test@example.org")
        self.repository.commit()
        return self.repository

    def as_submodule(self):
        self.as_repository().add_submodule(self.remote, "kernels/demo/upstream")
        path = self.workspace.recipe_path
        path.write_text(path.read_text().replace("commit = ", "submodule = true\ncommit = "))
        self.repository.commit()
        return self.repository

    @property
    def gitlink(self):
        return self.repository.git("ls-files", "--stage", "kernels/demo/upstream").split()[1]
