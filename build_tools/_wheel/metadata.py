"""A recipe's metadata, for the archives that scikit-build-core does not write."""

from packaging.utils import canonicalize_name

from build_tools._recipe.model import Recipe


def file_name_of(recipe: Recipe) -> str:
    """The project's name, as an archive's name spells it."""
    return canonicalize_name(recipe.wheel.name).replace("-", "_")


def core_metadata(recipe: Recipe, version: str) -> bytes:
    wheel = recipe.wheel
    fields = [("Metadata-Version", "2.4"), ("Name", wheel.name), ("Version", version)]
    fields += [("Summary", wheel.description), ("License-Expression", wheel.license or "")]
    fields += [("Requires-Python", ">=3.10")]
    fields += [("Requires-Dist", text) for text in (recipe.torch_requirement, *wheel.dependencies)]
    return "".join(f"{name}: {value}\n" for name, value in fields if value).encode()
