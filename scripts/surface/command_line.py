"""Every command, flag, choice and positional argument, and the environment variables."""

import argparse
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

Entry = dict[str, Any]

_NOT_VARIABLES = {"A2", "CASES", "NAME", "PYBIND11_MODULE", "WHEEL"}


def describe() -> Entry:
    from build_tools._cli.main import make_parser

    return dict(_arguments("kernel-wheels", make_parser()))


def _arguments(command: str, parser: argparse.ArgumentParser) -> Iterator[tuple[str, Entry]]:
    position = 0
    for action in parser._actions:
        facts = {
            "repeats": isinstance(action, argparse._AppendAction),
            "type": getattr(action.type, "__name__", None),
            "choices": action.choices and list(action.choices),
            "default": action.default != argparse.SUPPRESS and action.default,
            "required": action.required and action.nargs not in ("?", "*"),
        }
        entry = {"values": action.nargs} | {key: fact for key, fact in facts.items() if fact}
        position += not action.option_strings
        for name in action.option_strings or [f"<argument {position}>"]:
            yield f"{command} {name}", entry
        if isinstance(action, argparse._SubParsersAction):
            for name, inner in action.choices.items():
                yield from _arguments(f"{command} {name}", inner)


def breaks(old: Entry, new: Entry) -> list[str]:
    found = []
    for name, was in old.items():
        if name not in new:
            found.append(f"{name} is gone")
        else:
            found += (f"{name} {problem}" for problem in _argument_breaks(was, new[name]))
    for name in new.keys() - old.keys():
        command = re.split(" [-<]", name)[0]
        if new[name].get("required") and f"{command} --help" in old:
            found.append(f"{name} is new and required")
    return found


def _argument_breaks(was: Entry, now: Entry) -> Iterator[str]:
    wider = {None: ("?", "+", "*"), "?": ("*",), "+": ("*",)}
    if now["values"] not in (was["values"], *wider.get(was["values"], ())):
        yield "takes another number of values"
    for key in ("type", "default", "repeats"):
        if key in was and now.get(key) != was[key]:
            yield f"has {key} {now.get(key)}, not {was[key]}"
    if "choices" in now:
        lost = [choice for choice in was.get("choices", ["any"]) if choice not in now["choices"]]
        yield from (f"no longer accepts {choice}" for choice in lost)
    if now.get("required") and not was.get("required"):
        yield "is now required"


def variables(checkout: Path) -> list[str]:
    """The upper-case names that are both in the docs and, as a string, in the Python code."""
    documented = _found(r"`([A-Z][A-Z0-9_]+)", checkout.glob("docs/*.md"))
    return sorted((documented & upper_case_strings(checkout)) - _NOT_VARIABLES)


def upper_case_strings(checkout: Path) -> set[str]:
    return _found(r'"([A-Z][A-Z0-9_]+)"', checkout.glob("build_tools/**/*.py"))


def _found(pattern: str, files: Iterable[Path]) -> set[str]:
    return {name for path in files for name in re.findall(pattern, path.read_text())}
