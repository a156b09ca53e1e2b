"""The name of one way to build a recipe, and the version that its wheel gets."""

import re

from packaging.version import Version

from build_tools._plan.model import Variant
from build_tools._plan.request import Request, default_cuda, make_request
from build_tools._recipe.model import Recipe
from build_tools._util import InputError
from build_tools._util.files import fingerprint

_MAX_ARCHS_LENGTH = 24


def variant_of(recipe: Recipe, request: Request) -> Variant:
    """pip compares a local version part by part, numbers as numbers.

    So a newer toolkit wins, and within one toolkit `full` beats `custom`.
    """
    backend = recipe.library.backend
    default = _default_request(recipe, request.toolkit)
    has_own_archs = default and default.targets == request.targets
    archs = None if has_own_archs else tuple(target.name for target in request.asked)
    defaults = tuple(sorted(name for name, feature in recipe.features.items() if feature.default))
    is_full = archs is None and request.features == defaults
    parts = [] if is_full else _custom_parts(request)
    toolkit = request.toolkit or ""
    label = ".".join(filter(None, [backend, toolkit, "full" if is_full else "custom", *parts]))
    is_default = is_full and request.toolkit in (None, default_cuda(recipe))
    version = recipe.wheel.version
    if request.label == "always" or (request.label == "auto" and not is_default):
        version = str(Version(f"{version}{'.' if '+' in version else '+'}{label}"))
    return Variant("-".join([backend + toolkit, *parts]), version, archs)


def _default_request(recipe: Recipe, toolkit: str | None) -> Request | None:
    try:
        return make_request(
            recipe, arch=None, cuda_version=toolkit, policy=None, features={}, environment={}
        )
    except InputError:  # it lists no archs of its own, or none that this toolkit has
        return None


def _custom_parts(request: Request) -> list[str]:
    """The hash keeps variants apart whose shortened names are equal."""
    names = sorted(target.name for target in request.targets)
    archs = re.sub(r"[^a-z0-9]", "", "".join(names).lower())[:_MAX_ARCHS_LENGTH]
    return [*filter(None, [archs]), "h" + fingerprint(names, request.features)[:8]]
