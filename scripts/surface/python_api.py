"""The public names, and every class that their annotations lead to.

A private class may be renamed or moved, so classes are matched by the way that leads to them.
"""

import dataclasses
import dis
import functools
import importlib
import inspect
import sys
import types
import typing
from collections.abc import Callable, Iterator, Mapping
from typing import Any

MODULES = ("build_tools", "build_tools.backend", "build_tools.cases")
_PROTOCOL_METHODS = ("__str__", "__iter__", "__len__", "__getitem__", "__contains__", "__lt__")
_OWN = "@"  # marks the name of one of our classes
_POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")

Entry = dict[str, Any]


def describe() -> Entry:
    reader = _Reader()
    names = {
        f"{module.__name__}.{name}": reader.value(getattr(module, name))
        for module in map(importlib.import_module, MODULES)
        for name in module.__all__
    }
    return {"names": names, "classes": reader.classes}


def _is_own(value: object) -> bool:
    return isinstance(value, type) and value.__module__.startswith("build_tools")


def _hints(owner: Any) -> dict[str, Any]:
    try:
        return typing.get_type_hints(owner)
    except NameError:  # a name that is imported only for the type checker
        modules = [m for name, m in sys.modules.items() if name.startswith("build_tools")]
        known = {n: v for module in modules for n, v in vars(module).items() if _is_own(v)}
        return typing.get_type_hints(owner, localns=known | vars(sys.modules[owner.__module__]))


def _default(value: object) -> str:
    if dataclasses.is_dataclass(value) or callable(value):
        return "<object>"
    return repr(value)


class _Reader:
    def __init__(self) -> None:
        self.classes: dict[str, Entry] = {}

    def value(self, value: object) -> Entry:
        if isinstance(value, type):
            return {"types": self._types(value)}
        return self._function(value) if callable(value) else {"types": self._types(type(value))}

    def _function(self, function: Callable[..., Any]) -> Entry:
        hints = _hints(function.__init__ if isinstance(function, type) else function)  # type: ignore[misc]
        parameters = inspect.signature(function).parameters.values()
        return {
            "parameters": [
                [p.name, p.kind.name, None if p.default is p.empty else _default(p.default)]
                for p in parameters
            ],
            "accepts": {
                p.name: found
                for p in parameters
                if _OWN in str(found := self._types(hints.get(p.name, Any)))
            },
            "types": self._types(hints.get("return", Any)),
        }

    def _types(self, hint: Any) -> dict[str, list[str]]:
        """The names of the types at each place: "" is the value itself, and "[]" its items."""
        found: dict[str, set[str]] = {}
        for place, name in self._places(hint, ""):
            found.setdefault(place, set()).add(name)
        return {place: sorted(names) for place, names in found.items()}

    def _places(self, hint: Any, place: str) -> Iterator[tuple[str, str]]:
        origin, arguments = typing.get_origin(hint), typing.get_args(hint)
        if origin in (typing.Union, types.UnionType):
            for argument in arguments:
                yield from self._places(argument, place)
        elif origin is typing.Literal:
            yield from ((place, type(argument).__name__) for argument in arguments)
        elif origin:
            yield place, origin.__name__
            items = [argument for argument in arguments if argument is not ...]
            for index, item in enumerate(items):
                yield from self._places(item, place + (f"[{index}]" if len(items) > 1 else "[]"))
        else:
            yield place, self._class(hint) if _is_own(hint) else getattr(hint, "__name__", "Any")

    def _class(self, cls: type) -> str:
        name = f"{_OWN}{cls.__module__}.{cls.__qualname__}"
        if name not in self.classes:
            entry = self.classes[name] = {}
            public = vars(importlib.import_module("build_tools"))["__all__"]
            bases = (b for b in cls.__mro__[1:-1] if not _is_own(b) or b.__name__ in public)
            entry["bases"] = [base.__name__ for base in bases]
            entry["members"] = dict(self._members(cls))
        return name

    def _members(self, cls: Any) -> Iterator[tuple[str, Entry]]:
        if inspect.isfunction(cls.__init__):
            yield "__init__", self._function(cls)
            for step in dis.get_instructions(cls.__init__):
                if step.opname == "STORE_ATTR" and not step.argval.startswith("_"):
                    yield step.argval, {"types": {}}
        defined = {
            n: v for base in cls.__mro__[::-1] if _is_own(base) for n, v in vars(base).items()
        }
        hints = _hints(cls)
        for name, member in (defined | hints).items():
            if name.startswith("_") and name not in _PROTOCOL_METHODS:
                continue
            if name in hints:
                yield name, {"types": self._types(hints[name])}
            elif isinstance(member, property | functools.cached_property):
                getter = member.fget if isinstance(member, property) else member.func
                yield name, {"types": self._types(_hints(getter).get("return", Any))}
            elif callable(getattr(cls, name)):
                yield name, self._function(getattr(cls, name))
            else:  # a constant, such as an exception's exit code
                yield name, {"types": {}, "value": repr(member)}


def breaks(old: Entry, new: Entry) -> list[str]:
    found: list[str] = []
    waiting: list[tuple[str, Entry, Entry | None]] = [
        (name, entry, new["names"].get(name)) for name, entry in old["names"].items()
    ]
    seen = set()
    for where, was, now in waiting:  # it grows, so the shortest way to a class names it
        if now is None:
            found.append(f"{where} is gone")
            continue
        found += (f"{where}: {problem}" for problem in _entry_breaks(was, now))
        for place, old_name, new_name in _class_pairs(was, now):
            if new_name is None:
                found.append(f"{where}{place} is no longer an object like {old_name}")
            elif (old_name, new_name) not in seen:
                seen.add((old_name, new_name))
                before, after = old["classes"][old_name], new["classes"][new_name]
                lost = [base for base in before["bases"] if base not in after["bases"]]
                found += (f"{where}{place} is no longer a {base}" for base in lost)
                waiting += [
                    (f"{where}{place}.{name}", member, after["members"].get(name))
                    for name, member in before["members"].items()
                ]
    return found


def _class_pairs(was: Entry, now: Entry) -> Iterator[tuple[str, str, str | None]]:
    sides = [("()" if "parameters" in was else "", was["types"], now["types"])]
    sides += [
        (f"({name}=)", accepted, now.get("accepts", {}).get(name, {}))
        for name, accepted in was.get("accepts", {}).items()
    ]
    for prefix, before, after in sides:
        for place, names in before.items():
            own = [name for name in after.get(place, ()) if name.startswith(_OWN)]
            for name in (name for name in names if name.startswith(_OWN)):
                alike = (other for other in own if other.split(".")[-1] == name.split(".")[-1])
                yield prefix + place, name, next(alike, own[0] if own else None)


def _entry_breaks(was: Entry, now: Entry) -> Iterator[str]:
    if ("parameters" in was) != ("parameters" in now):
        yield "it changed between a function and a value"
    elif "parameters" in was:
        yield from _call_breaks(was["parameters"], now["parameters"])
    if "value" in was and was["value"] != now.get("value"):
        yield f"it is no longer {was['value']}"
    yield from _type_breaks(was["types"], now["types"])


def _type_breaks(was: Mapping[str, list[str]], now: Mapping[str, list[str]]) -> Iterator[str]:
    narrower = {"Mapping": ["dict"], "Sequence": ["list", "tuple"], "float": ["int"]}
    for place, names in was.items():
        allowed = {*names, *(other for name in names for other in narrower.get(name, ()))}
        for name in now.get(place, ()):
            if name not in allowed and "Any" not in allowed and not name.startswith(_OWN):
                yield f"the value{place} may now be a {name}, and was {' or '.join(names)}"


def _call_breaks(was: list[list[Any]], now: list[list[Any]]) -> Iterator[str]:
    by_name = {
        name: (position, kind, default) for position, (name, kind, default) in enumerate(now)
    }
    for position, (name, kind, default) in enumerate(was):
        if name not in by_name:
            yield f"the argument {name} is gone"
            continue
        new_position, new_kind, new_default = by_name.pop(name)
        if new_kind not in (kind, "POSITIONAL_OR_KEYWORD"):
            yield f"the argument {name} is now {new_kind}"
        elif kind in _POSITIONAL and new_position != position:
            yield f"the argument {name} has moved"
        if default not in (None, new_default):
            yield f"the argument {name} no longer defaults to {default}"
    for name, (_, kind, default) in by_name.items():
        if default is None and not kind.startswith("VAR_"):
            yield f"the new argument {name} has no default"
