"""Gives a project's operators names of their own.

CANN has one table of operators for the whole process. An op package replaces every operator of the
same name in CANN itself, and in the packages that follow it in ASCEND_CUSTOM_OPP_PATH.
"""

import re
from collections.abc import Callable, Mapping

from build_tools._sources.sync import Entry, Link
from build_tools._sources.tree import Tree
from build_tools._util.files import File


def operator_type(folder_name: str) -> str:
    """CANN's name for the operator in C++, and after `aclnn`."""
    return "".join(word[:1].upper() + word[1:] for word in folder_name.split("_"))


def renamer(names: Mapping[str, str]) -> Callable[[str], str]:
    """Replaces both spellings of each name in a text."""
    spellings = {**names, **{operator_type(a): operator_type(b) for a, b in names.items()}}
    pattern = re.compile("|".join(map(re.escape, sorted(spellings, key=len, reverse=True))))
    return lambda text: pattern.sub(lambda match: spellings[match[0]], text)


def renamed_entries(fork: Tree, names: Mapping[str, str]) -> dict[str, Entry]:
    """All paths and text files change alike, so that every reference still matches."""
    renamed = renamer(names)
    entries: dict[str, Entry] = {renamed(p): Link(renamed(to)) for p, to in fork.links.items()}
    for path in fork.files:
        content = fork.read(path)
        if b"\0" not in content:
            content = renamed(content.decode("latin-1")).encode("latin-1")
        entries[renamed(path)] = File(content, path in fork.executables)
    return entries
