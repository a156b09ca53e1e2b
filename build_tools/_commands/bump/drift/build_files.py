"""The archs and macros that a fork's own build files name, read as text."""

import contextlib
import functools
import posixpath
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass

from build_tools._backends import backend_named, backend_of, vendor_words
from build_tools._backends.parse import parse_targets
from build_tools._commands.bump.drift.script_words import macro_name, script_words, without_comments
from build_tools._cxx.source import Source
from build_tools._recipe.model import Recipe
from build_tools._util import InputError

_BUILD_FILE = re.compile(
    r"setup\.py|pyproject\.toml|CMakeLists\.txt|Makefile|.*\.cmake|build\w*\.sh"
)
_ARCH_LIST = re.compile(
    r"(?i)(?:ARCH_LIST|ARCHS|ARCHITECTURES)\w*[\s\"'\]=:,\[(]+((?:[\d.]+[af]?[-+\w]*[\s\"';,]*)+)"
)
_FLAG_DEFINE = re.compile(r"(?<![\w-])-D ?([A-Za-z_]\w*(?:=[\w.]+)?)")
_VERSIONS = [f"{word.upper()}_VERSION" for word in ("torch", *vendor_words())]
_SET_BY_TOOLCHAINS = ("TORCH_FEATURE", "CUDART_", *_VERSIONS)


@dataclass(frozen=True)
class Comparison:
    old: tuple[str, ...]  # in the fork's build files
    new: tuple[str, ...]
    recipe: tuple[str, ...]
    missing: tuple[str, ...]  # named at the new pin, but neither at the old one nor by the recipe


def build_files(paths: Iterable[str], units: Collection[str]) -> list[str]:
    """The build files at the root, in `cmake/`, and in or above a folder of compiled units."""
    folders = {"", "cmake"}
    for folder in {posixpath.dirname(unit) for unit in units}:
        while folder not in folders:
            folders.add(folder)
            folder = posixpath.dirname(folder)
    parts = (path.rpartition("/") for path in paths)
    return ["".join(p) for p in parts if p[0] in folders and _BUILD_FILE.fullmatch(p[2])]


def is_build_system(path: str) -> bool:
    """Whether it is for CMake, make or a shell, and so not read by Python."""
    return path.endswith(("CMakeLists.txt", ".cmake", "Makefile", ".sh"))


def compare_archs(recipe: Recipe, old: Iterable[str], new: Iterable[str]) -> Comparison:
    backend = recipe.library.backend
    before, after = (
        _targets((name for text in texts for name in arch_names(text, backend)), backend)
        for texts in (old, new)
    )
    own = _targets(recipe.library.archs, backend)
    built = {name.partition(":")[0] for name in own}
    built |= {name.rstrip("af") for name in own if backend == "cuda"}
    return Comparison(before, after, own, tuple(n for n in after if n not in {*built, *before}))


def covers(backend: str, own: Collection[str], name: str) -> bool:
    """Whether `own` has that arch, or its family."""
    targets = backend_named(backend).targets
    families = (arch for arch in own if targets.is_family(parse_targets(arch, backend)[0]))
    return name in own or any(targets.runs_on(f, parse_targets(name, backend)[0]) for f in families)


def compare_defines(
    recipe: Recipe, old: Mapping[str, str], new: Mapping[str, str], code: Collection[Source]
) -> Comparison:
    """Counts only macros that the compiled `code` uses, since CMake's options look like macros."""
    found = [sorted(set(_defines(scripts))) for scripts in (old, new)]
    is_used = functools.cache(lambda name: any(source.mentions(name) for source in code))
    before, after = (tuple(d for d in side if is_used(macro_name(d))) for side in found)
    own = recipe_defines(recipe)
    known = {define.removesuffix("=1") for define in (*own, *before)}
    return Comparison(before, after, own, tuple(d for d in after if d not in known))


def new_switches(
    recipe: Recipe, changed: Mapping[str, Source], old: Iterable[Source], new: Iterable[Source]
) -> dict[str, str]:
    """Macros that the code newly tests and nothing sets, each with a file that tests it."""
    own = {macro_name(define) for define in recipe_defines(recipe)}
    tested: dict[str, str] = {}
    for path, source in changed.items():
        for name in source.tested_macros:
            if re.fullmatch(r"[A-Z][A-Z\d_]{2,}", name):
                tested.setdefault(name, path)
    if tested:
        own.update(name for source in new for name in source.macros)
        own.update(name for source in old for name in source.tested_macros)
    return {
        name: path
        for name, path in sorted(tested.items())
        if name not in own and not name.startswith(_SET_BY_TOOLCHAINS)
    }


def recipe_defines(recipe: Recipe) -> tuple[str, ...]:
    found = [define for feature in recipe.features.values() for define in feature.defines]
    key = backend_of(recipe).compiler.flags_key
    for settings in (recipe.library, *recipe.units):
        flags = " ".join((*settings.cxx_flags, *getattr(settings, key)))
        found += [*settings.defines, *_FLAG_DEFINE.findall(flags)]
    return tuple(sorted(set(found)))


def arch_names(text: str, backend: str) -> Iterator[str]:
    # `arch=compute_100f,code=sm_103a` makes code only for sm_103a.
    code = re.sub(r"arch=compute_\w+,\s*code=", " ", without_comments(text))
    yield from re.findall(backend_named(backend).forks.arch_in_build_file, code)
    for listed in _ARCH_LIST.findall(code) if backend == "cuda" else ():
        yield from re.findall(r"[\d.]+[af]?", listed)


def _targets(names: Iterable[str], backend: str) -> tuple[str, ...]:
    found: set[str] = set()
    for name in set(names):
        with contextlib.suppress(InputError):
            found.update(target.name for target in parse_targets(name, backend))
    machine_code = (name for name in found if not name.startswith("compute_"))
    return tuple(sorted(machine_code, key=lambda name: (len(re.sub(r"\D", "", name)), name)))


def _defines(scripts: Mapping[str, str]) -> Iterator[str]:
    words = (word for path, text in scripts.items() for word, _ in script_words(path, text))
    return (word.text for word in words if word.kind == "define")
