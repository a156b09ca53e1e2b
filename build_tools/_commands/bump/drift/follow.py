"""Edits every path in a recipe so that it names the same code at the new pin."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from build_tools._backends.target import processor
from build_tools._commands.bump.drift.compiled import Compiled
from build_tools._commands.bump.drift.globs import GlobFollower
from build_tools._commands.bump.drift.moves import Moves
from build_tools._cxx.includes import Code, Reach
from build_tools._cxx.source import HEADER_ENDINGS
from build_tools._plan.model import Sources
from build_tools._plan.request import recipe_targets
from build_tools._plan.units import is_unit
from build_tools._recipe.edit import Key, RecipeEditor
from build_tools._recipe.model import Recipe, UnitSettings, for_arch
from build_tools._recipe.sources import RecipeSource, sources_of
from build_tools._util import log
from build_tools._util.globs import PathIndex, literal_prefix


def follow_selection(editor: RecipeEditor, source: RecipeSource, moves: Moves) -> None:
    """`moves` has the source's own paths. A source that fills one of its folders moves along."""
    settings = source.settings
    for inner in sources_of(source.recipe)[:-1]:
        at, outer = source.recipe.sources[inner.name].at or "", f"@{source.name}/"
        is_inside = at.startswith(outer) if source.name else at and not at.startswith("@")
        folder = at.removeprefix(outer)
        place = is_inside and (moves.new_path(folder) or moves.new_folder(folder))
        if place and place not in (folder, "."):
            editor.set((*inner.key, "at"), at.removesuffix(folder) + place)
    if not (settings.only or settings.exclude):
        return
    follower = GlobFollower(moves)
    only = follower.follow(settings.only, folders=True)
    if only.taken:  # an empty list would take everything
        editor.replace_items((*source.key, "only"), only.replacements)
    exclude = follower.follow(settings.exclude, folders=True)
    editor.replace_items((*source.key, "exclude"), exclude.replacements)


def follow_paths(editor: RecipeEditor, old: Compiled, moves: Moves) -> list[int]:
    """`moves` is between the two patched sources. Returns the groups that have no file left."""
    recipe = old.recipe
    follower = GlobFollower(moves, recipe.path_prefixes)
    places = ((i, path, moved_package(path, moves)) for i, path in enumerate(recipe.wheel.packages))
    editor.replace_items(("wheel", "packages"), {i: [to] for i, path, to in places if to != path})
    for name, folder in recipe.wheel.package_dirs.items():
        if (place := moved_package(folder, moves)) != folder:
            editor.set(("wheel", "package_dirs", name), place)
    followed = moved_files(recipe.files, moves)
    for source in sorted(followed.keys() - recipe.files.keys()):
        editor.set(("files", source), followed[source])
    for source in sorted(recipe.files.keys() - followed.keys()):
        editor.remove(("files", source))
    for module, paths in recipe.link.items():
        editor.update_items(("link", module), paths, [moves.place(p) or p for p in paths])
    licenses = follower.follow(recipe.wheel.license_files, folders=False)
    editor.replace_items(("wheel", "license_files"), licenses.replacements)
    _follow_prebuilt(editor, recipe, moves)
    _follow_folders(editor, ("library", "include"), recipe.library.include, old.code, moves)
    empty = []
    for index, group in enumerate(recipe.units):
        _follow_folders(editor, ("units", index, "include"), group.include, old.code, moves)
        if not _follow_group(editor, index, group, old, follower):
            log.debug("none of the files of units[%d] is left", index)
            empty.append(index)
    return empty


def follow_headers(
    editor: RecipeEditor,
    old: Compiled,
    code: Code[Sources],
    moves: Moves,
    numbers: Sequence[int | None],
) -> Compiled:
    """`numbers` has each group's index in `old`. Returns what the edited recipe compiles."""
    before = [old.reaches[index] for index in (*numbers, -1) if index is not None]
    compiled = _with_moved_headers(editor, before, code, moves)
    if _add_former_headers(editor, before, compiled, moves):
        compiled = _with_moved_headers(editor, before, code, moves)
    return compiled


def moved_package(package: str, moves: Moves) -> str:
    module = moves.new_path(f"{package}.py")
    place = moves.new_path(package) or moves.new_folder(package) or (module and module[:-3])
    return place or package


def moved_files(files: Mapping[str, str], moves: Moves) -> dict[str, str]:
    """`[files]` for the new pin. The places in the wheel stay, since code looks there."""
    tops = ((source, literal_prefix(source)) for source in files)
    return {moved_package(top, moves) + glob[len(top) :]: files[glob] for glob, top in tops}


def _follow_prebuilt(editor: RecipeEditor, recipe: Recipe, moves: Moves) -> None:
    archs = recipe_processors(recipe)
    for name, table in recipe.tables.items():
        for key, template, place in (
            ("csv", table.csv, moves.place),
            ("objects", table.objects, moves.new_folder),
        ):
            paths = {arch: place(for_arch(template, arch)) for arch in archs if template}
            templates = {path.replace(arch, "{arch}") for arch, path in paths.items() if path}
            has_moved = any(path != for_arch(template or "", arch) for arch, path in paths.items())
            if len(templates) == 1 and has_moved:
                editor.set(("tables", name, key), templates.pop())
    if recipe.op_package and (project := moves.new_folder(recipe.op_package.project)):
        editor.set(("op_package", "project"), project)


def recipe_processors(recipe: Recipe) -> list[str]:
    return [processor(t) for t in recipe_targets(recipe, recipe.library.archs, "library.archs")]


def _follow_folders(
    editor: RecipeEditor, key: Key, folders: Sequence[str], old: Code[Sources], moves: Moves
) -> None:
    replacements: dict[int, list[str]] = {}
    named = set(folders)
    for index, folder in enumerate(folders):
        place = moves.new_folder(folder)
        if place != folder and folder in old.sources.fork.folders:
            replacements[index] = [place] if place and place not in named else []
            named.update(replacements[index])
    editor.replace_items(key, replacements)


def _follow_group(
    editor: RecipeEditor, index: int, group: UnitSettings, old: Compiled, follower: GlobFollower
) -> bool:
    """Returns whether the group still has a unit."""
    moves, own = follower.moves, set(old.units[index])
    sources = follower.follow(
        group.sources,
        folders=False,
        wanted=lambda path: moves.old_path(path) in own and bool(group.language or is_unit(path)),
    )
    exclude = follower.follow(
        group.exclude,
        folders=True,
        wanted=lambda path: path in sources.taken and moves.old_path(path) not in own,
    )
    others = old.all_units - own
    of_other_groups = sorted(
        p for p in sources.taken - exclude.taken if moves.old_path(p) in others
    )
    if own and not sources.taken - exclude.taken - set(of_other_groups):
        return False
    editor.replace_items(("units", index, "sources"), sources.replacements)
    # An exclusion must match one of the group's sources.
    left = PathIndex(sources.taken)
    exclusions = {
        place: [g for g in exclude.replacements.get(place, [glob]) if left.matching(g, True)]
        for place, glob in enumerate(group.exclude)
    }
    changed = {place: new for place, new in exclusions.items() if new != [group.exclude[place]]}
    editor.replace_items(("units", index, "exclude"), changed)
    editor.extend(("units", index, "exclude"), of_other_groups)
    return True


def _with_moved_headers(
    editor: RecipeEditor, before: Sequence[Reach], new: Code[Sources], moves: Moves
) -> Compiled:
    """Adds an include folder for each header that moved but is included by its old name."""
    while True:
        recipe = editor.recipe()
        compiled = Compiled(recipe, new)
        pairs = zip(before, compiled.reaches, strict=True)
        folders = {folder for old, now in pairs for folder in _folders_to_add(old, now, moves)}
        added = sorted(folders - set(recipe.library.include))
        if not added:
            return compiled
        log.debug("library.include gains %s, because included headers moved there", added)
        editor.extend(("library", "include"), added)


def _folders_to_add(old: Reach, now: Reach, moves: Moves) -> Iterator[str]:
    """For each include that found a header at the old pin, but not at the new one."""
    headers = {item.spelling: header for item, header in reversed(old.found.items())}
    never_found = {(moves.new_path(item.path), item.spelling) for item in old.missing}
    for item in now.missing:
        header = moves.new_path(origin := headers.get(item.spelling, ""))
        has_moved = header != origin or moves.old_path(item.path) not in (None, item.path)
        if header and has_moved and (item.path, item.spelling) not in never_found:
            yield from filter(None, [folder_for(item.name, [header])])


def folder_for(name: str, headers: Iterable[str]) -> str | None:
    """The include folder under which one of `headers` has that name."""
    ending = f"/{name}"
    header = next((path for path in headers if f"/{path}".endswith(ending)), None)
    return None if header is None else header[: -len(ending)] or "."


def _add_former_headers(
    editor: RecipeEditor, before: Sequence[Reach], now: Compiled, moves: Moves
) -> bool:
    """A header that became a source file joins the group of the unit that included it."""
    compiled, count = dict.fromkeys(now.sources), len(editor.edits)
    for index, reach in enumerate(before[:-1]):
        places = (moves.new_path(path) for path in reach.files if path.endswith(HEADER_ENDINGS))
        added = sorted(p for p in places if p and is_unit(p) and p not in compiled)
        editor.extend(("units", index, "sources"), added)
        compiled |= dict.fromkeys(added)
    return len(editor.edits) > count
