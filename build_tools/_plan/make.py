"""Puts the plan together."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from packaging.version import Version

from build_tools._backends import backend_of
from build_tools._backends.target import DroppedArch, Target
from build_tools._patches.apply import PatchResult
from build_tools._plan import contents
from build_tools._plan.flags import unit_flags
from build_tools._plan.model import DroppedUnit, Plan, Sources, Unit
from build_tools._plan.request import Request, recipe_targets
from build_tools._plan.tables import kernel_tables
from build_tools._plan.units import Group, resolve_archives, resolve_groups
from build_tools._plan.variant import variant_of
from build_tools._recipe.model import Recipe
from build_tools._util import InputError, listing, log

_DEVICE_UNIT_GB = 2.0
_HOST_UNIT_GB = 1.0

# For each requested target, the targets that a group compiles to serve it.
ArchsByRequest = Mapping[Target, tuple[Target, ...]]


def make_plan(
    recipe: Recipe, sources: Sources, patches: Sequence[PatchResult], request: Request
) -> Plan:
    backend = backend_of(recipe)
    units: list[Unit] = []
    dropped: list[DroppedUnit] = []
    served: set[Target] = set()
    hipified: set[tuple[str, str]] = set()
    notes = list(request.notes)
    for group in resolve_groups(recipe, sources):
        settings = group.settings
        declared = recipe_targets(recipe, settings.archs, f"{group.key}.archs")
        compiled: ArchsByRequest = {
            wanted: backend.targets.for_unit(declared, wanted, request, settings.native_only)
            if declared
            else (wanted,)
            for wanted in request.targets
        }
        flags_key = backend.compiler.flags_key
        flags = (*getattr(recipe.library, flags_key), *getattr(settings, flags_key))
        if "device" in group.files.values() and backend.compiler.is_relocatable(flags):
            compiled = _linkable(recipe, group, compiled, notes)
        if reason := _why_dropped(group, declared, compiled, request):
            log.debug("%s is left out, because %s", group.key, reason)
            feature = None if settings.feature in request.features else settings.feature
            dropped += [
                DroppedUnit(file, reason, feature, group.include, settings.provides)
                for file in group.files
            ]
            continue
        reason = _why_kept(declared, compiled)
        log.debug("%s is compiled, because %s", group.key, reason)
        units += _units(recipe, group, request, compiled, reason)
        if recipe.hipifies(settings):
            hipified.update((settings.module or recipe.library.module, f) for f in group.files)
        if "device" in group.files.values():
            served.update(target for target, archs in compiled.items() if archs)
    for patch in patches:
        if replaced := sorted(sources.generation.files.intersection(patch.files)):
            notes.append(f"[[generate]] writes {listing(replaced, 3)} again, after {patch.name}")
    tables = tuple(kernel_tables(recipe, sources, request.targets))
    op_package = backend.packaging.plan_op_package(recipe, sources.fork, request.targets, notes)
    # A table or an op package is device code for every target, as one more unit would be.
    code = [unit.archs for unit in units if unit.archs]
    if tables or op_package:
        code.append(request.targets)
        served.update(request.targets)
    _require_code(recipe, request, units, dropped, served)
    unserved = [
        DroppedArch(target, "no device unit is built for it")
        for target in request.targets
        if target not in served
    ]
    python_files = contents.python_files(recipe, sources, notes)
    license_files = contents.license_files(recipe, sources.fork, notes)
    # sm_100 in one unit and sm_100f in another are both in the library, so both are listed.
    every_arch = [target for archs in code for target in archs]
    return Plan(
        recipe=recipe,
        sources=sources,
        patches=tuple(_unless_dropped(patch, dropped) for patch in patches),
        cuda=request.toolkit,
        policy=request.policy,
        features=request.features,
        requested=request.asked,
        requested_by=request.asked_by,
        archs=tuple(dict.fromkeys([*backend.targets.merged(every_arch), *every_arch])),
        units=tuple(units),
        dropped_units=tuple(dropped),
        dropped_archs=(*request.dropped, *unserved),
        devices=tuple(backend.targets.devices(Counter(code), request.toolkit)),
        notes=tuple(notes),
        python_files=python_files,
        license_files=license_files,
        variant=variant_of(recipe, request),
        tables=tables,
        op_package=op_package,
        archives=resolve_archives(recipe, sources),
        hipified=frozenset(hipified),
        platform=request.platform,
    )


def _linkable(
    recipe: Recipe, group: Group, compiled: ArchsByRequest, notes: list[str]
) -> ArchsByRequest:
    can_link = backend_of(recipe).compiler.can_link
    kept = {wanted: tuple(filter(can_link, archs)) for wanted, archs in compiled.items()}
    if lost := [wanted for wanted in compiled if kept[wanted] != compiled[wanted]]:
        problem = f"{group.key} is relocatable device code, which is not linked for {listing(lost)}"
        if not any(kept.values()):
            raise InputError(f"{recipe.path}: {problem}. Name a target for machine code.")
        notes.append(problem)
    return kept


def _why_dropped(
    group: Group, declared: Sequence[Target], compiled: ArchsByRequest, request: Request
) -> str | None:
    settings, needed, toolkit = group.settings, group.settings.min_cuda, request.toolkit
    if settings.feature and settings.feature not in request.features:
        return f"the feature {settings.feature!r} is off"
    if needed and toolkit and Version(toolkit) < Version(needed):
        return f"it needs CUDA {needed}, and the toolkit is {toolkit}"
    if declared and not any(compiled.values()):
        return f"it is for {listing(declared)}, and the build is for {listing(request.targets)}"
    return None


def _why_kept(declared: Sequence[Target], compiled: ArchsByRequest) -> str:
    if not declared:
        return "it serves any arch"
    substitutions = [
        f"{listing(archs)} in place of {wanted}, which lacks instructions that it uses"
        for wanted, archs in compiled.items()
        if archs and archs != (wanted,)
    ]
    return "; ".join([f"it is declared for {listing(declared)}", *substitutions])


def _units(
    recipe: Recipe, group: Group, request: Request, compiled: ArchsByRequest, why: str
) -> list[Unit]:
    archs = backend_of(recipe).targets.merged(t for archs in compiled.values() for t in archs)
    templates = {}
    for language in set(group.files.values()):
        on_device = language == "device"
        flags, defines = unit_flags(recipe, group.settings, request.features, language, archs)
        templates[language] = Unit(
            source="",
            language=language,
            archs=archs if on_device else (),
            reason=why if on_device or group.settings.archs else "it is host code",
            include=group.include,
            flags=flags,
            header_defines=defines,
            memory_gb=group.settings.memory_gb or (_DEVICE_UNIT_GB if on_device else _HOST_UNIT_GB),
            module=group.settings.module or recipe.library.module,
        )
    return [replace(templates[language], source=file) for file, language in group.files.items()]


def _require_code(
    recipe: Recipe,
    request: Request,
    units: Sequence[Unit],
    dropped: Sequence[DroppedUnit],
    served: set[Target],
) -> None:
    reasons = "; ".join(dict.fromkeys(unit.reason for unit in dropped))
    host_only = "No unit is device code. If that is right, set library.device_code = false."
    why = f"Units were left out because {reasons}." if reasons else host_only
    if not recipe.library.device_code:
        if found := next((unit.source for unit in units if unit.language == "device"), None):
            raise InputError(f"{recipe.path}: library.device_code is false, but {found} has some")
    elif recipe.library.backend != "cpu" and not served:
        raise InputError(
            f"{listing(request.targets)} (from {request.asked_by}) selects no device code in "
            f"{recipe.name}. {why}"
        )
    if not units:
        raise InputError(f"{recipe.name} has no unit left to compile. {why}")
    if all(unit.module != recipe.library.module for unit in units):
        raise InputError(f"{recipe.path}: library.module: no unit is left to compile for it")


def _unless_dropped(patch: PatchResult, dropped: Sequence[DroppedUnit]) -> PatchResult:
    if patch.status == "applied" and set(patch.files) <= {unit.source for unit in dropped}:
        detail = f"it changes only {listing(patch.files, 4)}, compiled for no selected arch"
        return replace(patch, status="no-effect", detail=detail)
    return patch
