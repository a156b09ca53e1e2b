"""The folder that a developed recipe's packages are imported from.

It is laid out like the wheel. A file that the user can edit is a link, so an edit needs no run.
"""

from pathlib import Path

from build_tools._build.context import Build
from build_tools._build.layout import FORK, module_folder
from build_tools._build.project import project_entries
from build_tools._build.run import Compiled
from build_tools._selftest.installed import CASES
from build_tools._sources.sync import Entry, Link, entry_digest, sync
from build_tools._util.files import File, file_sha256
from build_tools._wheel.pack import module_files, read_libraries


def fill_site(site: Path, build: Build, compiled: Compiled) -> None:
    libraries, warnings = read_libraries(build, compiled)
    for warning in warnings:
        build.reporter.warn(warning)
    staged = project_entries(build.plan, build.toolchain).items()
    entries = {p.removeprefix("wheel/"): entry for p, entry in staged if p.startswith("wheel/")}
    for name, original in _originals(build).items():
        if _is_same(original, entries[name]):
            entries[name] = Link(str(original))
    linked = (path for path in build.draft.rglob("*") if path.is_file())
    entries |= {
        str(path.relative_to(build.draft)): File(path.read_bytes(), True) for path in linked
    }
    entries |= module_files(build, build.plan, compiled, libraries)[1]
    sync(site, entries)


def _originals(build: Build) -> dict[str, Path]:
    """The user's own file for each path in the wheel that may have one."""
    assert build.development
    plan, recipe, real_path = build.plan, build.recipe, build.development.real_path
    found = {name: Path(real_path(f"{FORK}/{path}")) for name, path in plan.python_files.items()}
    found = {name: path for name, path in found.items() if not path.is_relative_to(build.project)}
    found |= {path: recipe.folder / "python" / path for path in plan.sources.python.readable}
    smoke = recipe.folder / (recipe.wheel.smoke or "smoke")
    found |= {
        f"{module_folder(recipe)}/{CASES}/{path}": smoke / path for path in plan.sources.smoke
    }
    fakes = recipe.folder / (recipe.wheel.fakes or "fakes.py")
    for module in plan.modules if plan.sources.fakes is not None else ():
        found[f"{module_folder(recipe, module)}/_recipe_fakes.py"] = fakes
    return found


def _is_same(original: Path, entry: Entry) -> bool:
    """The build converts a file that an editor has saved as UTF-16."""
    assert not isinstance(entry, Link)
    return original.is_file() and file_sha256(original) == entry_digest(entry)
