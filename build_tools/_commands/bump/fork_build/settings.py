"""The include folders, macros, flags and archs of one unit, and their three-way merge."""

from collections.abc import Mapping

from build_tools._backends import backend_of
from build_tools._commands.add.flags import whole_options
from build_tools._commands.bump.drift.compiled import flag_keys, language_of
from build_tools._commands.bump.fork_build.lists import Items, merged_list, setting_name
from build_tools._recipe.model import CompileSettings, Recipe, UnitSettings

Settings = Mapping[str, Items]  # by recipe key
_JOINT = "\0"  # between an option and its value, where they are two words
_REPEATABLE = ("-X", "--ptxas", "-include", "-U", "-diag", "--diag")


def items_of(settings: CompileSettings, key: str) -> Items:
    values: Items = getattr(settings, key)
    return tuple(map(_JOINT.join, whole_options(values))) if key.endswith("_flags") else values


def words_of(items: Items) -> Items:
    return tuple(word for item in items for word in item.split(_JOINT))


def library_settings(recipe: Recipe) -> Settings:
    return {
        key: items_of(recipe.library, key) for key in ("include", "defines", *flag_keys(recipe))
    }


def unit_settings(recipe: Recipe, group: UnitSettings, path: str) -> Settings:
    """The library's and then the group's, with only the flags of the unit's own compiler."""
    on_device = language_of(group, path) == "device"
    keys = (
        "include",
        "defines",
        backend_of(recipe).compiler.flags_key if on_device else "cxx_flags",
    )
    settings = {key: (*items_of(recipe.library, key), *items_of(group, key)) for key in keys}
    return {**settings, "archs": group.archs}


def merged_settings(
    old: Settings, own: Settings, new: Settings, recipe: Recipe, notes: list[str]
) -> Settings:
    """The recipe may have one of the fork's macros among its flags, or in a feature."""
    flags = [item for key, items in own.items() if key.endswith("_flags") for item in items]
    gone = [d for d in old["defines"] if d not in new["defines"] and f"-D{d}" in flags]
    elsewhere = [flag[2:] for flag in flags if flag.startswith("-D") and flag[2:] not in gone]
    elsewhere += [define for feature in recipe.features.values() for define in feature.defines]
    taken = set(map(setting_name, elsewhere))
    defines = tuple(
        d for d in new["defines"] if d in old["defines"] or setting_name(d) not in taken
    )
    old = {**old, "defines": tuple(define for define in old["defines"] if define not in gone)}
    merged = {}
    for key, after in {**new, "defines": defines}.items():
        mine = [item for item in own.get(key, ()) if item not in (f"-D{d}" for d in gone)]
        name = _flag_name if key.endswith("_flags") else setting_name if key == "defines" else str
        merged[key], conflicts = merged_list(old.get(key, ()), mine, after, name)
        notes += (f"{key} {conflict}".replace(_JOINT, " ") for conflict in conflicts)
    return merged


def _flag_name(item: str) -> str:
    return item if item.startswith(_REPEATABLE) else setting_name(item.partition(_JOINT)[0])
