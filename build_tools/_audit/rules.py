"""What is known of libraries outside a wheel: rules.json, plus each backend's audit_rules.json."""

import functools
import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from build_tools._backends import backend_files

DYNAMIC_LOADER = re.compile(r"ld(-linux[-\w]*|64)\.so\.\d")


@dataclass(frozen=True)
class Stack:
    """A vendor's libraries. No tag or requirement can ask for them, so a wheel may assume them."""

    name: str
    libraries: str
    symbols: str  # how their names begin; empty if they can be anything
    comes_with_torch: bool  # a build of torch loads them for the whole process
    plugins: str | None = None  # paths of the libraries that it loads from a wheel
    device_side: str | None = None  # paths of the libraries that run on the device's own CPU


@functools.cache
def rules() -> dict[str, list[Any]]:
    merged: dict[str, list[Any]] = {}
    for path in (*backend_files("audit_rules.json"), Path(__file__).with_name("rules.json")):
        for key, items in json.loads(path.read_bytes()).items():
            merged.setdefault(key, []).extend(items)
    return merged


@functools.cache
def stacks() -> list[Stack]:
    return [Stack(**row) for row in rules()["stacks"]]


def stack_of(library: str) -> Stack | None:
    return next((stack for stack in stacks() if re.fullmatch(stack.libraries, library)), None)


def is_torch_library(name: str) -> bool:
    suffixes = "|".join([*rules()["torch_suffixes"], "xpu", "nvshmem", "global_deps"])
    return re.fullmatch(rf"lib(c10|torch|shm)(_({suffixes}))?\.so", name) is not None


def owner_of_copy(soname: str) -> str | None:
    """Who should supply that library: "driver", "runtime", or a package such as torch."""
    stems = {
        "driver": rules()["driver_libraries"],
        "runtime": rules()["runtime_libraries"],
        "torch": [f"(c10|torch)(_({'|'.join(rules()['torch_suffixes'])}))?"],
        **{f"torch-{name}": [f"torch_{name}"] for name in rules()["torch_plugins"]},
    }
    renamed = r"([-.][0-9a-f]{8})?"  # by auditwheel
    patterns = ((owner, rf"lib({'|'.join(names)}){renamed}\.so") for owner, names in stems.items())
    return next((owner for owner, pattern in patterns if re.match(pattern, soname)), None)
