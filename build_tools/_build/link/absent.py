"""Decides what an undefined symbol means: a unit left out on purpose, or a mistake."""

import fnmatch
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from build_tools._cxx.definitions import DefinitionFinder, Function
from build_tools._plan.model import DroppedUnit, Plan
from build_tools._plan.units import is_unit
from build_tools._util import BuildError, ToolchainError, first_lines, log
from build_tools._util.process import run

_DATA_ADVICE = "It is data. Add the file that defines it to [[units]], for every arch and feature."
_MODULE_TYPE = "pybind11::module_"


@dataclass(frozen=True)
class AbsentFunction:
    function: Function
    unit: DroppedUnit
    adds_bindings: bool  # it takes the pybind module, so the loader calls it

    @property
    def consequence(self) -> str:
        if self.adds_bindings:
            return f"the module lacks what {self.function.name} binds: {self.unit.reason}"
        return f"calls to {self.function.name} will raise: {self.unit.reason}"


def attribute(
    symbols: Sequence[str], plan: Plan, cxxfilt: Path, build_log: Path
) -> list[AbsentFunction]:
    """Finds the left-out unit that defines each symbol. If there is none, the build fails."""
    names = _demangle(cxxfilt, symbols, "--no-params")
    signatures = _demangle(cxxfilt, symbols)
    finder = DefinitionFinder(plan.sources)
    absent, problems = [], []
    for symbol, name, signature in zip(symbols, names, signatures, strict=True):
        function = Function(symbol, name)
        is_data = symbol.startswith("_Z") and signature == name
        owner = None if is_data else _owner(function, plan, finder)
        if isinstance(owner, DroppedUnit):
            log.debug("%s gets a stub, because the left-out %s defines it", name, owner.source)
            absent.append(AbsentFunction(function, owner, _MODULE_TYPE in signature))
        else:
            advice = _DATA_ADVICE if is_data else _advice(symbol, owner, plan)
            problems.append(f"undefined symbol {signature}\n  {advice}")
    if problems:
        raise BuildError("\n".join(["linking failed:", *first_lines(problems, 10)]), build_log)
    return absent


def _demangle(cxxfilt: Path, symbols: Sequence[str], *options: str) -> list[str]:
    stdin = "".join(f"{symbol}\n" for symbol in symbols).encode()
    return run([cxxfilt, *options], stdin=stdin, failure=ToolchainError).splitlines()


def _owner(function: Function, plan: Plan, finder: DefinitionFinder) -> DroppedUnit | str | None:
    spellings = (function.name, "::".join(function.scopes))
    for unit in plan.dropped_units:
        if any(fnmatch.fnmatchcase(name, glob) for name in spellings for glob in unit.provides):
            return unit
    dropped = {unit.source: unit for unit in plan.dropped_units}
    include = {unit.source: unit.include for unit in plan.units}
    include |= {source: unit.include for source, unit in dropped.items()}
    paths = (path for path in plan.sources.compilable if path in include or is_unit(path))
    ranked = sorted(paths, key=lambda path: (path not in dropped, path in include))
    best = finder.best_unit(
        function, {p: include.get(p, plan.recipe.library.include) for p in ranked}
    )
    return dropped.get(best or "", best)


def _advice(symbol: str, owner: str | None, plan: Plan) -> str:
    if owner is None and re.match(r"cu[A-Z]", symbol):
        return 'It looks like a call to the CUDA driver. Add "cuda" to library.libraries.'
    if owner is None:
        hint = " If a left-out unit does, name the function in that unit's `provides`."
        advice = (
            "No source file seems to define it. If a library does, add it to library.libraries."
        )
        return advice + (hint if plan.dropped_units else "")
    if any(unit.source == owner for unit in plan.units):
        return f"{owner} is compiled and uses that name, but not this signature or instantiation."
    return f"{owner} defines it, but no glob of the recipe matches that file. Add it to [[units]]."


def stub_list(absent: Sequence[AbsentFunction], plan: Plan) -> bytes:
    """The rows that bridge/src/absent.cpp turns into functions that raise."""
    rows = []
    for number, item in enumerate(absent):
        symbol = _literal(item.function.symbol)
        if item.adds_bindings:
            rows.append(f"KW_ABSENT_BINDINGS({number}, {symbol})\n")
        else:
            rows.append(f"KW_ABSENT({number}, {symbol}, {_literal(_message(item, plan))})\n")
    return "".join(rows).encode()


def _message(item: AbsentFunction, plan: Plan) -> str:
    wheel, name = plan.recipe.wheel, item.function.name
    if feature := item.unit.feature:
        return (
            f"{wheel.name} {wheel.version} was built without the feature '{feature}', which has "
            f"{name}; rebuild it with `--feature {feature}`."
        )
    return (
        f"{wheel.name} {wheel.version} has no code for {name}: {item.unit.source} was left out "
        f"because {item.unit.reason}."
    )


def _literal(text: str) -> str:
    plain = range(0x20, 0x7F)
    characters = (
        chr(b) if b in plain and b not in b'"\\?' else f"\\{b:03o}" for b in os.fsencode(text)
    )
    return f'"{"".join(characters)}"'
