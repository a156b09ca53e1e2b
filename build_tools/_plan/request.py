"""Resolves options, environment variables and the recipe into features, a policy and archs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from build_tools._backends import backend_of
from build_tools._backends.parse import parse_targets
from build_tools._backends.target import Target, TargetSelection
from build_tools._recipe import values
from build_tools._recipe.model import Recipe
from build_tools._toolchains.model import versions
from build_tools._toolchains.platforms import CONDA_SUBDIRS, this_platform
from build_tools._util import InputError, suggest

BY_RECIPE = "the recipe"


@dataclass(frozen=True, kw_only=True)
class Request(TargetSelection):
    features: tuple[str, ...]
    policy: str
    asked: tuple[Target, ...]
    asked_by: str
    label: str
    platform: str


def recipe_targets(recipe: Recipe, items: Sequence[str], key: str) -> tuple[Target, ...]:
    return _parsed(",".join(items), recipe, f"{recipe.path}: {key}")


def default_cuda(recipe: Recipe) -> str:
    return recipe.toolchain.cuda or str(versions()["default_cuda"])


def requested_platform(given: str | None) -> str:
    if given is None:
        return this_platform()
    return values.option("--platform", given, values.one_of(*CONDA_SUBDIRS))


def make_request(
    recipe: Recipe,
    *,
    arch: str | None,
    cuda_version: str | None,
    policy: str | None,
    features: Mapping[str, bool],
    environment: Mapping[str, str],
    label: str = "auto",
    platform: str | None = None,
) -> Request:
    policy = values.option(
        "--policy", policy or recipe.library.policy, values.one_of("native", "family")
    )
    asked, origin = _asked_targets(recipe, arch, environment)
    wanted = TargetSelection(asked, cuda_version or default_cuda(recipe), _families(recipe))
    if policy == "family" and not wanted.families:
        raise InputError(
            f"{recipe.name} does not allow the family policy. Some instructions of an `a` target "
            'are not in its family, so a fork opts in with library.families = ["sm_100f"].'
        )
    return Request(
        **vars(backend_of(recipe).targets.select(recipe, wanted, origin, policy)),
        features=_features(recipe, features),
        policy=policy,
        asked=asked,
        asked_by=origin or BY_RECIPE,
        label=values.option("--label", label, values.one_of("auto", "always", "never")),
        platform=requested_platform(platform),
    )


def _parsed(text: str, recipe: Recipe, origin: str) -> tuple[Target, ...]:
    try:
        return parse_targets(text, recipe.library.backend)
    except InputError as error:
        raise InputError(f"{origin}: {error}") from error


def _features(recipe: Recipe, switched: Mapping[str, bool]) -> tuple[str, ...]:
    for name in switched:
        if name not in recipe.features:
            raise InputError(
                f"{recipe.name} has no feature {name!r}. {suggest(name, recipe.features)}"
            )
    return tuple(sorted(n for n, f in recipe.features.items() if switched.get(n, f.default)))


def _asked_targets(
    recipe: Recipe, arch: str | None, environment: Mapping[str, str]
) -> tuple[tuple[Target, ...], str | None]:
    """With the option or variable that they come from."""
    if not recipe.library.device_code:
        _parsed(arch or "", recipe, "--arch")  # one command line may build several recipes
        return (), None
    default = recipe_targets(recipe, recipe.library.archs, "library.archs")
    overrides = [] if arch is None else [("--arch", arch)]
    variables = backend_of(recipe).targets.variables
    overrides += [(n, environment[n]) for n in variables if environment.get(n, "").strip()]
    for origin, text in overrides:
        if targets := _parsed(text, recipe, origin):
            return targets, origin
        raise InputError(f"{origin} names no target")
    if not default and recipe.library.backend != "cpu":
        raise InputError(f"{recipe.path}: library.archs: missing. List some, or give --arch.")
    return default, None


def _families(recipe: Recipe) -> tuple[Target, ...]:
    families = recipe_targets(recipe, recipe.library.families, "library.families")
    for target in families:
        if not backend_of(recipe).targets.is_family(target):
            raise InputError(
                f"{recipe.path}: library.families: {target} is not a family target such as sm_100f"
            )
    return families
