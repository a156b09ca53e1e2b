"""Turns CUDA sources into HIP with torch's own hipify."""

import json
import os
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

from build_tools._backends.protocol import SourceGroup, Translation, Translator
from build_tools._backends.rocm.toolchain import VERSIONS
from build_tools._sources.sync import sync, tree_entries
from build_tools._sources.tree import Selection, Tree
from build_tools._toolchains import wheels
from build_tools._toolchains.model import Toolchain
from build_tools._toolchains.torch_headers import installed_torch
from build_tools._util import BuildError, Cache, ToolchainError
from build_tools._util.process import run
from build_tools._util.tool_files import tool_folder

_CHILD = Path(__file__).with_name("hipify_child.py")
_TORCH_HEADERS = "@hipify.torch"  # no source can have this name
_PROBE = f"{_TORCH_HEADERS}/includes.cpp"


class Hipify(Translator):
    wheel = VERSIONS["hipify_wheel"]

    def translate(
        self,
        tree: Tree,
        groups: Sequence[SourceGroup],
        folder: Path,
        toolchain: Toolchain,
        cache: Cache,
    ) -> Translation:
        """hipify also renames torch's headers, so each new name gets a file that leads back."""
        headers = _cuda_headers(toolchain)
        probe = "".join(f"#include <{header}>\n" for header in headers).encode()
        sync(folder, tree_entries(tree.edited({_PROBE: probe}), "fork"))
        root = folder / "fork"
        with_probe = [*groups, SourceGroup((_PROBE,), ())]
        # `--toolchain system` downloads nothing, and has its headers from the installed torch too.
        installed = None if toolchain.packages else installed_torch()
        torch_utils = installed / "utils" if installed else self.program(cache)
        copies = _hipify(root, with_probe, torch_utils)
        renamed = re.findall(r"<(.*)>", (root / copies.pop(_PROBE)).read_text())
        files = {tree.resolve(copy): (root / copy).read_bytes() for copy in copies.values()}
        files |= {
            f"{_TORCH_HEADERS}/{new}": f"#include <{old}>\n".encode()
            for old, new in zip(headers, renamed, strict=True)
            if new != old
        }
        return Translation(tree.edited(files), copies, (_TORCH_HEADERS,))

    def program(self, cache: Cache) -> Path:
        only = Selection(("torch/utils/hipify",), ())
        return wheels.unpacked_pin(self.wheel, only, cache) / "torch/utils"


def _hipify(root: Path, groups: Sequence[SourceGroup], torch_utils: Path) -> dict[str, str]:
    """Writes the copies below `root`, and returns each one's path by its original's."""
    command = (sys.executable, "-I", "-S", "-B", "-Xutf8", _CHILD, torch_utils)
    request = json.dumps(list(map(asdict, groups))).encode()
    env = {**os.environ, "IS_FBCODE": "0"}  # another value would change its output
    printed = run(command, failure=ToolchainError, stdin=request, cwd=root, env=env)
    answer: Mapping[str, dict[str, str]] = json.loads(printed)
    if failure := answer.get("failure"):
        raise BuildError(f"torch's hipify failed on {failure['path']}: {failure['cause']}")
    return answer["copies"]


def _cuda_headers(toolchain: Toolchain) -> list[str]:
    """Those of torch's that the bridge has a file or an alias for."""
    include = toolchain.torch_include
    aliases = (p for top in ("ATen", "c10") for p in (include / top / "cuda").rglob("*.*h"))
    names = {str(path.relative_to(include)) for path in aliases}
    of_bridge = (path[1:] for path in tool_folder("bridge/include", ""))
    return sorted(names.union(path for path in of_bridge if re.search("/cuda/|^THC/", path)))
