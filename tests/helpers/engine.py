"""A workspace whose recipe joins its own sources with a pinned fork and a pinned header library."""

from helpers.git import Repository
from helpers.workspace import run_cli

OWN = {"csrc/answer.cpp": "#include <tiles/size.h>\nint answer() { return TILE; }\n"}
CONV_API = """
#include <torch/extension.h>
#include <tiles/size.h>
int width() { return TILE + 1; }
PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("width", &width); }
"""
CONV = {
    "LICENSE": "The licence of conv.\n",
    "conv/__init__.py": "from demo._conv import width\n",
    "src/conv.cpp": CONV_API,
    "third_party/tiles/include/tiles/size.h": "#define TILE 1\n",
    "third_party/tiles/include/tiles/old.h": "",
}
SIZE = "#pragma once\n\n// The tile's edge.\n#define TILE 8\n"
TILES = {"LICENSE.txt": "The licence of tiles.\n", "include/tiles/size.h": SIZE}


class Engine:
    """`tiles` takes the place of the copy that `conv` vendors."""

    def __init__(self, workspace, folder):
        self.workspace = workspace
        self.conv = Repository(folder / "conv", CONV)
        self.tiles = Repository(folder / "tiles", TILES)
        workspace.write_fork(OWN)
        self.recipe()

    def recipe(self, conv=(), tiles=(), **tables):
        sources = {
            "conv": {"git": str(self.conv.path), "commit": self.conv.head, **dict(conv)},
            "tiles": dict(tiles) or {"git": str(self.tiles.path), "commit": self.tiles.head},
        }
        sources["tiles"].setdefault("at", "@conv/third_party/tiles")
        units = [
            {"sources": ["**/*.cpp"]},
            {"sources": ["@conv/src/*.cpp"], "module": "demo._conv", "namespace": "engine"},
        ]
        self.workspace.recipe(
            wheel={"packages": ["demo", "@conv/conv"]},
            library={"include": ["@tiles/include"], "namespace": "engine"},
            **{"units": units, "sources": sources, **tables},
        )

    def patch(self, source, files, name="0001-change.patch", message=""):
        """Saves as a patch what writing `files` does to that source's head."""
        remote = getattr(self, source)
        remote.commit(files)
        self.workspace.patch(message + remote.git("diff", "HEAD~", "HEAD"), f"{source}/{name}")
        remote.git("reset", "--quiet", "--hard", "HEAD~")

    def run(self, *arguments):
        return run_cli("-C", self.workspace.root, *arguments)

    def bump(self, source, *options, pin="main", code=0):
        run = self.run("bump", f"demo:{source}", "--pin", pin, "--json", *options)
        assert run.code == code, run.err + run.out
        return run.json

    def read(self, path):
        """A file as a build would see it."""
        import build_tools

        return build_tools.plan(self.workspace.load()).sources.read(path).decode()
