"""The new pin needs no library or Python package that the recipe lacks."""

import posixpath
import re
from collections.abc import Iterator

from build_tools._commands.add.live_code import needed
from build_tools._commands.add.propose import GENERATED_PATCH
from build_tools._commands.bump.checks.failure import FailedCheck, item, only_fix
from build_tools._commands.bump.drift.moves import is_code
from build_tools._commands.bump.drift.pins import Pins
from build_tools._commands.bump.drift.script_words import imported_modules, parsed_python
from build_tools._patches.rebase import RebasedSeries
from build_tools._util import listing

_MAY_GENERATE = re.compile(
    r"(?!.*\b(tests?|docs?)/).*(\.(py|sh|cmake|in|jinja2?|j2)|CMakeLists\.txt)"
)


def check_libraries(pins: Pins) -> Iterator[FailedCheck]:
    old, new = pins.old.compiled, pins.new.compiled
    recipe = new.recipe
    if recipe.library.backend != "cuda" or not pins.changed_code:
        return
    keys = {
        "library.libraries": recipe.library.libraries,
        "toolchain.packages": [spec.split()[0] for spec in recipe.toolchain.packages],
    }
    wanted = zip(keys.items(), needed(old.live, ()), needed(new.live, ()), strict=True)
    for (key, own), before, after in wanted:
        if names := [name for name in after if name not in (*before, *own)]:
            fixes = tuple(item(key, name) for name in names)
            yield FailedCheck("libraries", f"the new pin uses {listing(names)}.", fixes, True)


def check_python_packages(pins: Pins) -> Iterator[FailedCheck]:
    """Looks for a shipped module that now imports, at its top, a package of the fork beside it."""
    recipe, files = pins.new.compiled.recipe, pins.new.whole.files
    shipped = {*recipe.wheel.packages, *recipe.wheel.package_dirs.values()}
    inside = tuple(f"{path}{end}" for path in shipped for end in ("/", ".py"))
    changed = [p for p in pins.whole.changed if p.endswith(".py") and p.startswith(inside)]
    read = pins.whole.contents(blob for path in changed for blob in pins.whole.blob_pair(path))
    importers: dict[str, str] = {}
    for path in changed:
        before, after = (_top_level_imports(next(read)) for _ in range(2))
        importers |= dict.fromkeys(after - before, path)
    for name, importer in sorted(importers.items()):
        for package in {
            posixpath.join(posixpath.dirname(path), name) for path in shipped
        } - shipped:
            entry = next(
                (p for p in (f"{package}/__init__.py", f"{package}.py") if p in files), None
            )
            if entry and entry not in shipped and name not in recipe.wheel.package_dirs:
                taken = entry.removesuffix("/__init__.py")
                only = () if entry in pins.new.pristine.file_set else (only_fix(recipe, taken),)
                message = f"{importer} now imports {name}, which the wheel does not ship."
                yield FailedCheck("python", message, (*only, item("wheel.packages", package)))


def _top_level_imports(content: bytes) -> set[str]:
    module = parsed_python(content.decode(errors="replace"))
    return {name.partition(".")[0] for name in imported_modules(module.body if module else ())} - {
        ""
    }


def check_generated_files(
    pins: Pins, series: RebasedSeries, notes: list[str]
) -> Iterator[FailedCheck]:
    """The fork's scripts were not run, so the patch has what they wrote at the old pin."""
    patch = next((patch for patch in series.patches if patch.name == GENERATED_PATCH), None)
    shipped = tuple(f"{path}/" for path in pins.new.compiled.recipe.wheel.packages)
    scripts = [
        p for p in pins.whole.changed if _MAY_GENERATE.fullmatch(p) and not p.startswith(shipped)
    ]
    if patch and any(map(is_code, patch.changes)) and scripts:
        message = (
            f"{patch.name} has generated code, and {listing(scripts, 3)} changed. Use --read-build."
        )
        yield FailedCheck("settings", message)
    elif patch and pins.whole.changed:
        notes.append(f"{patch.name} still has the files that the old pin's build wrote")
