"""The fork's build scripts, read as text, have changed nothing that the recipe copies from them.

A recipe may copy only part of a fork's build. So a word counts only if it stands where the recipe
had most of the old pin's words, or in a new place of a build that the recipe mostly copies.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator

from build_tools._backends import backend_of
from build_tools._commands.add.grouping import known_targets
from build_tools._commands.bump.checks.failure import (
    FailedCheck,
    Fix,
    compile_fixes,
    exclude_fixes,
    item,
)
from build_tools._commands.bump.drift.build_files import (
    arch_names,
    covers,
    is_build_system,
    recipe_defines,
)
from build_tools._commands.bump.drift.compiled import Compiled, all_flags
from build_tools._commands.bump.drift.pins import Pins, Side
from build_tools._commands.bump.drift.script_words import (
    Place,
    Word,
    flag_words,
    macro_name,
    parsed_python,
    script_words,
)
from build_tools._plan.request import default_cuda
from build_tools._recipe.model import BINDING_PREFIX
from build_tools._util import globs, listing

_KEYS = {"define": "defines", "library": "libraries", "include": "include"}
_SHOWN = {"define": "-D{}", "library": "-l{}", "include": "the include folder {}"}
_SHOWN |= {"module": "the module {}"}
_FOR_ANOTHER_SYSTEM = re.compile(
    r"[\w.()]+( == |\.startswith\()'(win32|win|nt|Windows|darwin|Darwin)'\)?|IS_(WINDOWS|MACOS)"
    r"|\( ?(WIN32|MSVC|APPLE) ?\)"
)
_COMPUTED = re.compile(r"\$?\{\w*\}|\$\(?\w+\)?")

Places = dict[Word, set[tuple[str, Place]]]  # each with its script's path


def check_settings(pins: Pins) -> Iterator[FailedCheck]:
    if not (pins.old.scripts or pins.new.scripts) or not pins.whole.changed + pins.changed_scripts:
        return
    comparison = _Comparison(pins)
    if problem := comparison.why_incomparable():
        yield FailedCheck("settings", f"{problem}, so its settings cannot be compared.")
        return
    yield from comparison.standard()
    yield from comparison.words()
    yield from comparison.include_order()
    yield from comparison.unnamed_units()
    yield from _archs(pins)


class _Comparison:
    def __init__(self, pins: Pins) -> None:
        self._pins, self._compiled = pins, pins.new.compiled
        place, folder = pins.whole.moves.moved, pins.whole.new_folder
        self._old: Places = defaultdict(set)
        for word, places in _places(pins.old).items():
            text = folder(word.text) if word.kind == "include" else place.get(word.text, word.text)
            self._old[word._replace(text=text or word.text)] |= {
                (place.get(p, p), at) for p, at in places
            }
        self._new = _places(pins.new)
        self._own = _recipe_words(self._compiled)
        moved = (Word("source", place.get(p, p)) for p in pins.old.compiled.all_units)
        self._copied = self._own | _recipe_words(pins.old.compiled) | set(moved)
        named = [word for word in self._old if word.kind == "source"]
        self._copies_most = 2 * len(self._copied.intersection(named)) >= len(named)
        if not backend_of(pins.new.compiled.recipe).compiler.compiles_device_units:
            self._copies_most = False  # the vendor's build system reads the fork's files itself

    def why_incomparable(self) -> str | None:
        old, new = (side.scripts.get("setup.py") for side in (self._pins.old, self._pins.new))
        if old and new and parsed_python(old) and not parsed_python(new):
            return "the new pin's setup.py is not valid Python"
        was_copied = self._copies_most and _names_sources(self._old)
        return (
            "no build file of the new pin names a unit"
            if was_copied and not _names_sources(self._new)
            else None
        )

    def include_order(self) -> Iterator[FailedCheck]:
        shared = self._own.intersection(self._old, self._new)
        old, new = (
            [w.text for w in side if w.kind == "include" and w in shared]
            for side in (self._old, self._new)
        )
        recipe = self._compiled.recipe
        own = [f for table in (recipe.library, *recipe.units) for f in table.include if f in new]
        if new not in (old, list(dict.fromkeys(own))):
            yield FailedCheck(
                "settings", f"the fork's include folders are now in the order {listing(new)}."
            )

    def _is_on(self, word: Word, script: str, place: Place) -> bool | None:
        """Whether the recipe copies this part of the script. None if the old pin cannot tell."""
        if any(_FOR_ANOTHER_SYSTEM.fullmatch(condition) for condition in place.conditions):
            return False
        is_main = "/" not in script and not place.conditions and not script.endswith(".sh")
        is_tested = self._is_tested_macro(word)
        if is_main and (word.kind == "std" or is_tested):
            return True
        is_relevant = self._copies_most and not script.endswith(".sh")
        unknown = None if is_relevant or is_tested else False
        before = {
            other: at
            for other, places in self._old.items()
            for path, at in places
            if (path, at.conditions) == (script, place.conditions)
        }
        if (
            place.conditions
            and before
            and place.inputs not in {at.inputs for at in before.values()}
        ):
            return unknown  # what its conditions test has changed
        alike = [w for w in before if w.kind == word.kind and w.kind in ("source", "module")]
        if words := alike or list(before):
            return 2 * sum(_has(self._copied, other) for other in words) >= len(words)
        return (is_main and self._copies_most) or unknown

    def _is_tested_macro(self, word: Word) -> bool:
        sources, name = self._compiled.sources.values(), macro_name(word.text)
        return word.kind == "define" and any(source.mentions(name) for source in sources)

    def standard(self) -> Iterator[FailedCheck]:
        def highest(side: Places) -> tuple[str, str]:
            found = (
                (w, p, at) for w, places in side.items() if w.kind == "std" for p, at in places
            )
            named = ((w.text, p) for w, p, at in found if self._is_on(w, p, at) is not False)
            return max(named, default=("c++17", "the fork"))

        (old, _), (new, script) = highest(self._old), highest(self._new)
        own = self._compiled.recipe.library.std
        if new not in (old, own) and (new > own or own == old):
            message = f"{script} now compiles as {new}, and the recipe as {own}."
            yield FailedCheck("settings", message, (Fix("library.std", f'"{new}"', "set"),), True)

    def words(self) -> Iterator[FailedCheck]:
        for word in sorted(w for w in {*self._old, *self._new} if w.kind != "std"):
            old, new = self._old.get(word, set()), self._new.get(word, set())
            has_it, shown = _has(self._own, word), _SHOWN.get(word.kind, "{}").format(word.text)
            states = {(p, at): self._is_on(word, p, at) for p, at in sorted(new - old)}
            gained = [where for where, state in states.items() if state is not False]
            lost = [where for where in sorted(old - new) if self._is_on(word, *where) is not False]
            if has_it and lost and not new:
                message = f"{lost[0][0]} no longer has {shown}, which the recipe has."
                yield FailedCheck("settings", message, self._removal(word))
            elif not has_it and any(states.values()) and not old:
                script, place = next(where for where in gained if states[where])
                message = f"{script} now has {shown}, which the recipe lacks."
                yield FailedCheck("settings", message, self._addition(word, place))
            elif self._may_differ(word, has_it, bool(old), bool(gained), bool(lost)):
                message = (
                    f"{(gained or lost)[0][0]} has changed when or where it uses {shown}. "
                    "Only running it can tell the effect: use --read-build."
                )
                yield FailedCheck("settings", message)

    def _may_differ(self, word: Word, has_it: bool, is_old: bool, gained: bool, lost: bool) -> bool:
        if not has_it:
            return gained
        # A flag that the recipe has for one compiler may now be for the other one too.
        return is_old and (lost or (gained and word.kind == "flag"))

    def _addition(self, word: Word, place: Place) -> tuple[Fix, ...]:
        if word.kind == "source":
            return compile_fixes(self._compiled, [word.text])
        if word.kind == "module" or _COMPUTED.search(word.text):
            return ()
        if word.kind != "flag":
            return (item(f"library.{_KEYS[word.kind]}", word.text),)
        is_for_host = re.search(r"(?i)cxx|cpp|host", place.target) or (
            word.text[:2] in ("-f", "-m") and not re.search(r"(?i)nvcc|cuda|device", place.target)
        )
        key = "cxx_flags" if is_for_host else backend_of(self._compiled.recipe).compiler.flags_key
        return tuple(item(f"library.{key}", part) for part in word.text.split())

    def _removal(self, word: Word) -> tuple[Fix, ...]:
        if word.kind == "source":
            return exclude_fixes(self._compiled, word.text)
        recipe = self._compiled.recipe
        tables = {
            "library": recipe.library,
            **{f"units[{i}]": g for i, g in enumerate(recipe.units)},
        }
        prefixes = {"defines": "-D", "libraries": "-l", "include": "-I", "cxx_flags": ""}
        prefixes[backend_of(recipe).compiler.flags_key] = ""
        return tuple(
            item(f"{name}.{key}", text, "remove")
            for name, table in tables.items()
            for key, prefix in prefixes.items()
            for text in getattr(table, key, ())
            if _has(set(flag_words([prefix + text])), word)
        )

    def unnamed_units(self) -> Iterator[FailedCheck]:
        """A glob may match a new file that the fork does not compile, such as a benchmark."""
        pins, moved = self._pins, self._pins.patched.moved
        before = {moved.get(path, path) for path in pins.old.compiled.all_units}
        for paths in self._compiled.units[:-1]:
            known = [p for p in paths if p in before and p in pins.new.whole.files]
            if known and all(Word("source", path) in self._old for path in known):
                for path in (p for p in paths if p not in before and p in pins.new.whole.files):
                    if Word("source", path) not in self._new:
                        message = f"a glob matches the new file {path}, which no build file names."
                        fixes = exclude_fixes(self._compiled, path)
                        yield FailedCheck("settings", message, fixes, True)


def _places(side: Side) -> Places:
    """With each source and include folder as a path from the fork's root."""
    found: Places = defaultdict(set)
    ignored = backend_of(side.compiled.recipe).forks.ignored_flags
    for script, text in side.scripts.items():
        is_recursive = re.search(r"(?i)rglob|os\.walk|recurs", text) is not None
        for word, place in script_words(script, text):
            texts = [word.text]
            if word.kind == "source":
                texts = _named_units(side, word.text, is_recursive)
            elif word.kind == "include":
                texts = [t for t in texts if any(p.startswith(f"{t}/") for p in side.whole.files)]
            elif word.kind == "flag" and word.text.startswith(ignored):
                continue
            for name in texts:
                found[word._replace(text=name)].add((script, place))
    # Beside a setup.py that lists the units itself, a CMake project is for an editor or for tests.
    own = {word: {p for p in places if not is_build_system(p[0])} for word, places in found.items()}
    own = {word: places for word, places in own.items() if places}
    return own if _names_sources(own) and any(w.kind == "module" for w in own) else found


def _names_sources(places: Places) -> bool:
    return any(word.kind == "source" for word in places)


def _named_units(side: Side, text: str, is_recursive: bool) -> list[str]:
    parts = _COMPUTED.sub("*", text).split("/")
    while parts[1:] and parts[0] in ("*", "", ".", ".."):
        del parts[0]
    pattern = "/".join(parts) if not parts[-1].startswith(".") else f"*{parts[-1]}"
    matched = globs.matching(f"**/{pattern}", side.own_units)
    if not pattern.startswith("*"):
        return [pattern] if pattern in matched else matched
    # The folder is computed, so take those in which the recipe has units.
    folders = {posixpath.dirname(path) for path in side.compiled.all_units}
    below = tuple(f"{folder}/" for folder in folders) if is_recursive else ()
    return [p for p in matched if posixpath.dirname(p) in folders or p.startswith(below)]


def _recipe_words(compiled: Compiled) -> set[Word]:
    recipe, library = compiled.recipe, compiled.recipe.library
    flags = [f"-D{define}" for define in recipe_defines(recipe)]
    flags += [f"-std={library.std}", *(f"-l{name}" for name in library.libraries)]
    for settings in (library, *recipe.units):
        flags += [*all_flags(recipe, settings), *(f"-I{folder}" for folder in settings.include)]
    units = (path for path in compiled.all_units if not path.startswith(BINDING_PREFIX))
    named = [
        *(Word("module", name) for name in recipe.modules),
        *(Word("source", p) for p in units),
    ]
    return {*flag_words(flags), *named}


def _has(words: set[Word], word: Word) -> bool:
    if not _COMPUTED.search(word.text):
        return word in words
    pattern = ".*".join(map(re.escape, _COMPUTED.split(word.text)))
    texts = (other.text for other in words if other.kind == word.kind)
    return any(re.fullmatch(pattern, text) or re.fullmatch(pattern, f"{text}=1") for text in texts)


def _archs(pins: Pins) -> Iterator[FailedCheck]:
    """A recipe that chose its own archs keeps them, and only gets advice."""
    recipe = pins.new.compiled.recipe
    backend, toolkit = recipe.library.backend, default_cuda(recipe)

    def targets(names: Iterator[str] | tuple[str, ...]) -> list[str]:
        return [target.name for target in known_targets(names, backend, toolkit, [])]

    if backend == "cpu" or not pins.changed_scripts:
        return
    old, new = (
        targets(name for text in side.scripts.values() for name in arch_names(text, backend))
        or targets(backend_of(recipe).forks.usual_archs)
        for side in (pins.old, pins.new)
    )
    own = targets(tuple(",".join(recipe.library.archs).split(",")))
    if not set(own) <= {*old, *new} or 2 * len(own) <= len(old):
        return
    fixes = [item("library.archs", n) for n in new if n not in old and not covers(backend, own, n)]
    dropped = (
        name for name in own if name in old and not any(covers(backend, [name], n) for n in new)
    )
    fixes += [item("library.archs", name, "remove") for name in dropped]
    if fixes:
        message = f"the recipe has the fork's archs, and those are now {listing(new, 20)}."
        yield FailedCheck("settings", message, tuple(fixes))
