import importlib
import json
import os
import sys
import types
from pathlib import Path

import pytest
from filelock import FileLock

pytest.register_assert_rewrite(
    "helpers.adding",
    "helpers.bump",
    "helpers.differential",
    "helpers.engine",
    "helpers.wheels",
    "helpers.workspace",
)

REPOSITORY = Path(__file__).parent.parent.parent
SHARED_CACHE = Path(
    os.environ.get("KERNEL_WHEELS_CACHE")
    or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "kernel-wheels")
).resolve()


def write_files(root, files):
    """Writes text or bytes by relative path; None deletes."""
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            path.unlink()
        else:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return root


def computed_once(folder, name, compute):
    """The JSON value of `compute()`. The first of pytest's workers to ask runs it; others wait."""
    folder.mkdir(exist_ok=True)
    path = folder / f"{name}.json"
    with FileLock(folder / f"{name}.lock"):
        if not path.exists():
            path.write_text(json.dumps(compute()))
        return json.loads(path.read_text())


def runtime_module(name):
    """A module of build_tools/runtime, without the package's `__init__`, which loads a wheel."""
    package = sys.modules.setdefault("_runtime", types.ModuleType("_runtime"))
    package.__path__ = [str(REPOSITORY / "build_tools/runtime")]
    return importlib.import_module(f"_runtime.{name}")


def snapshot(root):
    paths = (path for path in root.rglob("*") if path.is_file())
    return {str(path.relative_to(root)): path.read_bytes() for path in paths}
