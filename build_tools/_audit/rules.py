"""What is known, without looking, of the libraries that lie outside a wheel."""

import functools
import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

DYNAMIC_LOADER = re.compile(r"ld(-linux[-\w]*|64)\.so\.\d")


@dataclass(frozen=True)
class Stack:
    """A vendor's libraries. No tag or requirement can ask for them, so a wheel may assume them."""

    name: str
    libraries: str
    symbols: str  # how their names begin; empty if they can be anything
    comes_with_torch: bool  # a build of torch loads them for the whole process


@functools.cache
def rules() -> dict[str, Any]:
    return dict(json.loads(Path(__file__).with_name("rules.json").read_bytes()))


@functools.cache
def stacks() -> list[Stack]:
    return [Stack(**row) for row in rules()["stacks"]]


def stack_of(library: str) -> Stack | None:
    return next((stack for stack in stacks() if re.fullmatch(stack.libraries, library)), None)


def is_torch_library(name: str) -> bool:
    return re.fullmatch(rules()["torch_libraries"], name) is not None
