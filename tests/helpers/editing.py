"""A fork of tiny units, random edits to it, and the clean build to compare each rebuild with."""

import os
import random
import shutil
from dataclasses import dataclass, field, replace

import build_tools

from helpers import SHARED_CACHE, write_files
from helpers.workspace import Workspace

# It includes nothing, so that it costs nothing to compile.
OPERATOR = """
extern "C" int aoti_torch_library_init_def(const char*, const char*, unsigned, void**);
extern "C" int aoti_torch_library_def(void*, const char*);
static void* library;
static int defined = aoti_torch_library_init_def("own", "", 0, &library) +
                     aoti_torch_library_def(library, "nothing() -> ()");
"""
TABLE = "[[gnu::used, gnu::retain]] static const long table[] = {{\n{}\n0}};\n"
EMBEDDING = (
    'asm(".pushsection .rodata.blob, \\"aR\\"\\n.inc" "bin \\"blob.bin\\"\\n.popsection");\n'
)
FOLDERS = ("csrc", "first", "second", "one", "two")
NAMES = ("a.h", "b.h", "maybe.h", "blob.bin")
FIXED = {
    "csrc/operator.cpp": OPERATOR,
    "csrc/quoted.cpp": TABLE.format('#include "a.h"'),
    "csrc/angled.cpp": TABLE.format("#include <b.h>"),
    "csrc/both.cpp": TABLE.format("#include <../one/b.h>\n#include <../two/b.h>"),
    "csrc/asking.cpp": TABLE.format("#if __has_include(<maybe.h>)\n7,\n#endif\nVALUE,"),
    "csrc/embedding.cpp": EMBEDDING,
    "demo/__init__.py": "",
    **{f"{folder}/keep": "" for folder in FOLDERS},
    # Last on the include path, so that most states build.
    **{f"last/{name}": "0,\n" for name in ("a.h", "b.h", "blob.bin")},
}


@dataclass(frozen=True)
class Link:
    target: str


@dataclass(frozen=True)
class State:
    """All the inputs of a build."""

    files: dict = field(
        default_factory=lambda: {
            "one/b.h": "#pragma once\n1,\n",
            "two/b.h": "#pragma once\n1,\n",
            "linked": Link("one"),
            "demo/tool.sh": "true\n",
        }
    )
    executable: bool = False
    patch: str | None = None
    include: tuple = ("first", "linked", "second")
    value: int = 0
    version: int = 1

    def write(self, workspace):
        """As an editor would, it leaves alone what has not changed."""
        wanted = FIXED | self.files
        for path in list(workspace.fork.rglob("*")):
            name = str(path.relative_to(workspace.fork))
            if path.is_symlink() or path.is_file():
                found = Link(str(path.readlink())) if path.is_symlink() else path.read_text()
                if found != wanted.get(name):
                    path.unlink()
        for name, content in wanted.items():
            if os.path.lexists(workspace.fork / name):
                continue
            if isinstance(content, Link):
                (workspace.fork / name).symlink_to(content.target)
            else:
                write_files(workspace.fork, {name: content})
        (workspace.fork / "demo/tool.sh").chmod(0o755 if self.executable else 0o644)
        shutil.rmtree(workspace.root / "patches", ignore_errors=True)
        if self.patch:
            workspace.patch(self.patch)
        workspace.recipe(
            wheel={"version": f"{self.version}.0"},
            library={"include": [*self.include, "last"]},
            units=[
                {"sources": ["csrc/*.cpp"], "exclude": ["csrc/asking.cpp"]},
                {"sources": ["csrc/asking.cpp"], "defines": [f"VALUE={self.value}"]},
            ],
        )


class Editor:
    """Each edit gives a new state. Contents come from a small set, so that they recur."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.history = [State()]

    def edit(self):
        """Returns the edit's name."""
        kinds = [self.add, self.delete, self.rename, self.relink, self.change_header] * 2
        kinds += [self.change_patch, self.change_recipe, self.change_package, self.undo]
        state = self.history[-1]
        while state == self.history[-1]:
            kind = self.random.choice(kinds)
            state = kind(self.history[-1])
        self.history.append(state)
        return kind.__name__

    def add(self, state):
        path = self._place()
        if self.random.random() < 0.15:
            return self._with(state, {"csrc/more.cpp": TABLE.format(self._header("more.h"))})
        return self._with(state, {path: self._header(path)})

    def delete(self, state):
        return self._with(state, {self._existing(state): None})

    def rename(self, state):
        path = self._existing(state)
        if path not in state.files or path.endswith(".cpp"):
            return state
        return self._with(state, {path: None, self._place(): state.files[path]})

    def relink(self, state):
        if self.random.random() < 0.5:
            return self._with(state, {"linked": Link(self.random.choice(FOLDERS))})
        target = self.random.choice([self._existing(state), "last/a.h"])
        return self._with(state, {self._place(): Link(f"../{target}")})

    def change_header(self, state):
        path = self._existing(state)
        old = state.files.get(path)
        if path.endswith(".cpp") or (isinstance(old, str) and self.random.random() < 0.3):
            return self._with(state, {path: f"\n{old}"})  # only its line numbers move
        return self._with(state, {path: self._header(path)})

    def change_patch(self, state):
        name, number = self.random.choice(NAMES), self.random.randrange(3)
        if name == "maybe.h":
            diff = f"--- /dev/null\n+++ b/last/{name}\n@@ -0,0 +1 @@\n+{number},\n"
        else:
            diff = f"--- a/last/{name}\n+++ b/last/{name}\n@@ -1 +1 @@\n-0,\n+{number}0,\n"
        return replace(state, patch=self.random.choice([diff, diff, None]))

    def change_recipe(self, state):
        include = tuple(self.random.sample(State.include, self.random.randint(2, 3)))
        changes = [{"include": include}, {"value": 1 - state.value}, {"version": 3 - state.version}]
        return replace(state, **self.random.choice(changes))

    def change_package(self, state):
        if self.random.random() < 0.5:
            return replace(state, executable=not state.executable)
        return self._with(state, {"demo/tool.sh": f"exit {self.random.randrange(3)}\n"})

    def undo(self, state):
        return self.random.choice(self.history[-4:])

    def _place(self):
        return f"{self.random.choice(FOLDERS)}/{self.random.choice(NAMES)}"

    def _existing(self, state):
        return self.random.choice([p for p in state.files if p.startswith(FOLDERS)])

    def _header(self, path):
        name = path.rpartition("/")[2]
        number = f"{self.random.randint(1, 2)},\n"
        more = (
            f"#if __has_include_next(<{name}>)\n#include_next <{name}>\n#endif\n",
            '#if __has_include("maybe.h")\n#include "maybe.h"\n#endif\n',
            "__builtin_LINE(),\n",
            "__TIME__[7], __TIMESTAMP__[18],\n",
        )
        once = "#pragma once\n"
        return self.random.choice([number, once + number, *(once + number + text for text in more)])

    def _with(self, state, changes):
        files = {path: content for path, content in (state.files | changes).items() if content}
        if not {"one/b.h", "two/b.h"} <= files.keys():  # csrc/both.cpp needs them
            return state
        return replace(state, files=files)


class Builder:
    """A checkout with a cache, which may be another's too."""

    def __init__(self, root, cache):
        self.workspace, self.cache = Workspace(root), cache
        if not cache.exists():
            cache.mkdir()
            (cache / "toolchains").symlink_to(SHARED_CACHE / "toolchains")

    def build(self, state, reuse):
        """The wheel's bytes, or None if that state does not build."""
        state.write(self.workspace)
        options = build_tools.Options(cache=self.cache, reuse=reuse)
        try:
            self.last = build_tools.build(self.workspace.load(), options, jobs=1)
        except (build_tools.BuildError, build_tools.InputError) as error:
            self.last = error
            return None
        return self.last.wheel.read_bytes()

    def clean_build(self, state):
        """It keeps nothing that the fork has touched: only the bridge's objects and CMake's."""
        shutil.rmtree(self.workspace.fork)
        units = [path.rpartition("/")[2] for path in (*FIXED, "more.cpp") if path.endswith(".cpp")]
        stale = ("project/upstream", "patch-effects*", *(f"objects/{unit}-*" for unit in units))
        for path in (path for glob in stale for path in self.cache.glob(f"builds/*/{glob}")):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        wheel = self.build(state, "none")
        if wheel:
            compiled = {unit for step in self.last.timings.steps for unit in step.units}
            assert compiled == {unit.source for unit in self.last.plan.units}
        return wheel


def damage(path, how):
    """Keeps the modification time, as disk corruption would."""
    content, status = path.read_bytes(), path.stat()
    middle = len(content) // 2
    if how == "delete":
        path.unlink()
        return
    flipped = bytes(byte ^ 1 for byte in content[middle : middle + 8]) or b"?"
    rest = b"" if how == "truncate" else flipped + content[middle + 8 :]
    path.write_bytes(content[:middle] + rest)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
