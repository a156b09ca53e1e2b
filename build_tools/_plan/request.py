"""Settles what is being asked for: features, toolkit, policy and archs."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from packaging.version import Version

from build_tools._backends.cuda import targets as cuda
from build_tools._backends.cuda.targets import CudaTarget
from build_tools._backends.parse import parse_targets
from build_tools._backends.target import Target
from build_tools._plan.model import DroppedArch
from build_tools._recipe import values
from build_tools._recipe.model import Recipe
from build_tools._toolchains.model import versions
from build_tools._util.errors import InputError
from build_tools._util.text import listing, suggest

BY_RECIPE = "the recipe"
_ARCH_VARIABLES = {
    "cuda": ("TORCH_CUDA_ARCH_LIST", "CMAKE_CUDA_ARCHITECTURES", "CUDAARCHS"),
    "rocm": ("GPU_ARCHS", "PYTORCH_ROCM_ARCH"),  # images set the second to every arch
    "ascend": ("SOC_VERSION",),
}


@dataclass(frozen=True)
class Request:
    features: tuple[str, ...]
    cuda: str | None
    policy: str
    asked: tuple[Target, ...]
    asked_by: str
    targets: tuple[Target, ...]  # after the toolkit's gate and the policy
    families: tuple[CudaTarget, ...]
    dropped: tuple[DroppedArch, ...]
    notes: tuple[str, ...]
    label: str


def recipe_targets(recipe: Recipe, items: Sequence[str], key: str) -> tuple[Target, ...]:
    try:
        return parse_targets(",".join(items), recipe.library.backend)
    except InputError as error:
        raise InputError(f"{recipe.path}: {key}: {error}") from error


def default_cuda(recipe: Recipe) -> str:
    return recipe.toolchain.cuda or str(versions()["default_cuda"])


def settle(
    recipe: Recipe,
    *,
    arch: str | None,
    cuda_version: str | None,
    policy: str | None,
    features: Mapping[str, bool],
    environment: Mapping[str, str],
    label: str = "auto",
) -> Request:
    library = recipe.library
    policy = _option("--policy", policy or library.policy, values.one_of("native", "family"))
    asked, asked_by = _asked(recipe, arch, environment)
    families = _families(recipe)
    if policy == "family" and not families:
        raise InputError(
            f"{recipe.name} does not allow the family policy. Some instructions of an `a` target "
            'are not in its family, so a fork opts in with library.families = ["sm_100f"].'
        )
    toolkit, targets = None, asked
    dropped: list[DroppedArch] = []
    notes: list[str] = []
    if library.backend == "cuda":
        chosen = cuda_version or default_cuda(recipe)
        toolkit = _option("--cuda", chosen, _toolkit_version)
        wanted = [target for target in asked if isinstance(target, CudaTarget)]
        if policy == "family":
            wanted = [_as_family(target, families, toolkit, notes) for target in wanted]
        usable = _gated(wanted, toolkit, asked_by, dropped)
        targets = cuda.merged(usable)
        notes += [
            f"{target} is merged into {target}f, which runs on the same devices; nvcc refuses both"
            for target in dict.fromkeys(usable)
            if target not in targets
        ]
        if library.min_cuda and Version(toolkit) < Version(library.min_cuda):
            raise InputError(f"{recipe.name} needs CUDA {library.min_cuda} or newer, not {toolkit}")
    return Request(
        features=_features(recipe, features),
        cuda=toolkit,
        policy=policy,
        asked=asked,
        asked_by=asked_by,
        targets=targets,
        families=families,
        dropped=tuple(dropped),
        notes=tuple(notes),
        label=_option("--label", label, values.one_of("auto", "always", "never")),
    )


def _option(name: str, value: str, check: values.Check) -> str:
    try:
        return check(value)
    except ValueError as error:
        raise InputError(f"{name}: {error}") from error


def _toolkit_version(value: str) -> str:
    version = values.minor_version(value)
    if Version(version) < Version("11.8"):
        raise ValueError(f"CUDA {version} is older than the oldest that can be planned, 11.8")
    return version


def _features(recipe: Recipe, switched: Mapping[str, bool]) -> tuple[str, ...]:
    for name in switched:
        if name not in recipe.features:
            raise InputError(
                f"{recipe.name} has no feature {name!r}. {suggest(name, recipe.features)}"
            )
    return tuple(sorted(n for n, f in recipe.features.items() if switched.get(n, f.default)))


def _asked(
    recipe: Recipe, arch: str | None, environment: Mapping[str, str]
) -> tuple[tuple[Target, ...], str]:
    backend = recipe.library.backend
    default = recipe_targets(recipe, recipe.library.archs, "library.archs")
    overrides = [] if arch is None else [("--arch", arch)]
    variables = _ARCH_VARIABLES.get(backend, ())
    overrides += [
        (name, environment[name]) for name in variables if environment.get(name, "").strip()
    ]
    if not overrides:
        if not default and backend != "cpu":
            raise InputError(f"{recipe.path}: library.archs: missing. List some, or give --arch.")
        return default, BY_RECIPE
    origin, text = overrides[0]
    try:
        targets = parse_targets(text, backend)
    except InputError as error:
        raise InputError(f"{origin}: {error}") from error
    if not targets:
        raise InputError(f"{origin} names no target")
    return targets, origin


def _families(recipe: Recipe) -> tuple[CudaTarget, ...]:
    families = []
    for target in recipe_targets(recipe, recipe.library.families, "library.families"):
        if not isinstance(target, CudaTarget) or target.variant != "f" or target.ptx:
            raise InputError(
                f"{recipe.path}: library.families: {target} is not a family target such as sm_100f"
            )
        families.append(target)
    return cuda.merged(families)


def _as_family(
    target: CudaTarget, families: Iterable[CudaTarget], toolkit: str, notes: list[str]
) -> CudaTarget:
    family = next((f for f in families if f.runs_on(target.number) and not target.ptx), None)
    if family is None or family == target:
        return target
    if lacking := family.lacking_in(toolkit):
        raise InputError(f"the family policy cannot be used. {lacking}")
    notes.append(f"the family policy serves {target} with {family}")
    return family


def _gated(
    targets: Iterable[CudaTarget], toolkit: str, asked_by: str, dropped: list[DroppedArch]
) -> list[CudaTarget]:
    """A recipe lists what the fork can do, so it shrinks to fit; a user's request does not."""
    usable = []
    for target in targets:
        lacking = target.lacking_in(toolkit)
        if lacking is None:
            usable.append(target)
        elif asked_by == BY_RECIPE:
            dropped.append(DroppedArch(target, lacking))
        else:
            raise InputError(f"{asked_by}: {lacking}")
    if not usable:
        raise InputError(f"no arch is left to build: {listing([d.reason for d in dropped])}")
    return usable
