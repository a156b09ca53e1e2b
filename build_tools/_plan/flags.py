"""Compiler flags of a unit, apart from the paths that a toolchain adds."""

import re
from collections.abc import Sequence

from build_tools._backends import backend_of
from build_tools._backends.step import Language
from build_tools._backends.target import Target
from build_tools._recipe.model import Recipe, UnitSettings

_PLAIN_DEFINE = re.compile(r"\w+(=[\w.+:/-]*)?", re.ASCII)

# Forks are written against what setuptools and torch.utils.cpp_extension pass.
_HOST = ("-O3", "-DNDEBUG", "-fwrapv", "-fvisibility=hidden")


def bridge_defines(recipe: Recipe) -> tuple[str, ...]:
    major, minor = _torch_minor(recipe)
    stable = f"TORCH_TARGET_VERSION=0x{major << 56 | minor << 48:016x}"
    return (
        "KERNEL_WHEELS_LIBTORCH" if recipe.library.abi == "libtorch" else stable,
        f"KERNEL_WHEELS_BACKEND_{recipe.library.backend.upper()}",
        *backend_of(recipe).compiler.defines,
    )


def standard(recipe: Recipe, wanted: str) -> str:
    """Later torches compile extensions as C++20, and their own headers need it."""
    needs_newer = recipe.library.abi == "libtorch" and _torch_minor(recipe) >= (2, 12)
    return max(wanted, "c++20") if needs_newer else wanted


def _torch_minor(recipe: Recipe) -> tuple[int, int]:
    major, minor, *_ = map(int, recipe.wheel.torch.split("."))
    return major, minor


def unit_flags(
    recipe: Recipe,
    group: UnitSettings,
    features: Sequence[str],
    language: Language,
    archs: Sequence[Target],
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The flags, and the defines that must go through a header instead."""
    library = recipe.library
    defines = [
        *bridge_defines(recipe),
        f"TORCH_EXTENSION_NAME={(group.module or library.module).rpartition('.')[2]}",
        *library.defines,
        *(define for name in features for define in recipe.features[name].defines),
        *group.defines,
    ]
    # The last value of a macro wins, whether it goes on the command line or in the header.
    defines = list({re.split(r"[(=]", define)[0]: define for define in defines}.values())
    plain = [f"-D{define}" for define in defines if _PLAIN_DEFINE.fullmatch(define)]
    std = f"-std={standard(recipe, library.std)}"
    if language == "c":
        flags = [*_HOST, *plain]
    elif language == "c++":
        flags = [std, *_HOST, *plain, *library.cxx_flags, *group.cxx_flags]
    else:
        compiler = backend_of(recipe).compiler
        own = (*getattr(library, compiler.flags_key), *getattr(group, compiler.flags_key))
        flags = [std, *compiler.default_flags, *plain, *own, *compiler.arch_flags(archs)]
    return tuple(flags), tuple(d for d in defines if not _PLAIN_DEFINE.fullmatch(d))
