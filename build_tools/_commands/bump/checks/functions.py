"""No function that the compiled code calls is defined only in a unit that is not compiled."""

import functools
import re
from collections.abc import Collection, Iterator

from build_tools._commands.bump.checks.failure import FailedCheck, compile_fixes
from build_tools._commands.bump.drift.compiled import Compiled
from build_tools._commands.bump.drift.pins import Pins
from build_tools._cxx.declarations import Declaration, functions
from build_tools._cxx.source import Source
from build_tools._util import listing

_INSTANTIATION = re.compile(r"\btemplate\s*(<\s*>)?\s*[^\s<]")


def check_functions(pins: Pins, uncompiled: Collection[str]) -> Iterator[FailedCheck]:
    old, new = pins.old.compiled, pins.new.compiled
    if not uncompiled:
        return
    declared = functools.cache(_declarations)
    nested = tuple(f"{path}/" for path in pins.new.whole.gitlinks)
    changed = [path for path in pins.changed_code if not path.startswith(nested)]
    survivors = {pins.patched.old_path(p) for p in new.sources.keys() - set(pins.changed_code)}
    removed = [path for path in old.all_units if path not in survivors]
    added = {path for path in uncompiled if pins.whole.moves.old_path(path) is None}
    touched = {word for path in changed for word in new.sources[path].words}
    touched.update(word for path in removed for word in old.sources[path].words)

    def declarations(compiled: Compiled, name: str) -> tuple[list[Declaration], int]:
        """Also how often the name is used."""
        if not any(source.mentions(name) for source in compiled.sources.values()):
            return [], 0
        users = [source for source in compiled.live.sources.values() if source.mentions(name)]
        found = [f for source in users for f in declared(source) if f.name == name]
        return found, sum(len(re.findall(rf"\b{name}\b", source.code)) for source in users)

    @functools.cache
    def is_undefined(name: str, at_new_pin: bool = True) -> bool:
        found, uses = declarations(new if at_new_pin else old, name)
        return 0 < len(found) < uses and not any(f.is_definition for f in found)

    def gains_instantiation(name: str) -> bool:
        """Units that instantiate one template belong together."""
        units = (new.sources[path] for path in new.all_units)
        others = (s for s in units if s.mentions(name) and _INSTANTIATION.search(s.code))
        return any(f.name == name and f.is_definition for s in others for f in declared(s))

    for path, content in pins.new.read(uncompiled):
        source = Source(content)
        may_instantiate = path in added and _INSTANTIATION.search(source.code)
        names = {f.name for f in declared(source) if f.is_definition} - {"main", ""}
        needed = [
            name
            for name in sorted(names)
            if (name in touched and is_undefined(name) and not is_undefined(name, False))
            or (may_instantiate and gains_instantiation(name))
        ]
        if needed:
            message = (
                f"{path} defines {listing(needed, 4)} for the compiled code, but is not compiled."
            )
            yield FailedCheck("units", message, compile_fixes(new, [path]), True)


def _declarations(source: Source) -> list[Declaration]:
    return list(dict.fromkeys(functions(source)))
