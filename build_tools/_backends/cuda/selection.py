"""Which CUDA targets a build and each of its units compile for."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from packaging.version import Version

from build_tools._backends.cuda.targets import CAPABILITIES, TABLE, CudaTarget, of_cuda, parse
from build_tools._backends.protocol import Targets
from build_tools._backends.target import Device, DroppedArch, Target, TargetSelection
from build_tools._recipe import values
from build_tools._recipe.model import Recipe
from build_tools._util import InputError, listing

_CANONICAL = re.compile(r"(sm|compute)_(\d{1,10})([af]?)")
_OLDEST_TOOLKIT = "11.8"


class CudaTargets(Targets):
    variables = ("TORCH_CUDA_ARCH_LIST", "CMAKE_CUDA_ARCHITECTURES", "CUDAARCHS")
    prefixes = ("sm_", "compute_")
    products = TABLE["products"]
    brands = ("nvidia", "geforce", "tesla")

    def parse(self, token: str) -> tuple[Target, ...]:
        return parse(token)

    def select(
        self, recipe: Recipe, asked: TargetSelection, origin: str | None, policy: str
    ) -> TargetSelection:
        toolkit, families = _checked_toolkit(asked.toolkit or ""), self.merged(asked.families)
        notes: list[str] = []
        usable, dropped = [], []
        for target in of_cuda(asked.targets):
            if policy == "family":
                target = _as_family(target, of_cuda(families), toolkit, notes)
            if not (reason := target.lacking_in(toolkit)):
                usable.append(target)
            elif origin:
                raise InputError(f"{origin}: {reason}")
            else:  # a recipe lists all that the fork supports, so one recipe serves many toolkits
                dropped.append(DroppedArch(target, reason))
        if dropped and not usable:
            raise InputError(f"no arch is left to build: {listing([d.reason for d in dropped])}")
        targets, oldest = self.merged(usable), recipe.library.min_cuda
        notes += [
            f"{target} is merged into {target}f, which runs on the same devices; nvcc refuses both"
            for target in dict.fromkeys(usable)
            if target not in targets
        ]
        if oldest and Version(toolkit) < Version(oldest):
            raise InputError(f"{recipe.name} needs CUDA {oldest} or newer, not {toolkit}")
        return TargetSelection(targets, toolkit, families, tuple(dropped), tuple(notes))

    def for_unit(
        self,
        declared: Sequence[Target],
        wanted: Target,
        selection: TargetSelection,
        native_only: bool,
    ) -> tuple[Target, ...]:
        assert isinstance(wanted, CudaTarget) and selection.toolkit
        # The declared archs say which instructions the source uses. sm_100a has every instruction
        # of sm_100f, which has every instruction of sm_100.
        needs = {t.variant for t in of_cuda(declared) if t.compiles_for(wanted.number)}
        has_all = wanted.variant == "a" or (not native_only and wanted in selection.families)
        if "" in needs or wanted.variant in needs or (needs and has_all):
            return (wanted,)
        if wanted.ptx:
            return ()
        if wanted.variant == "f":
            members = (t for t in of_cuda(declared) if wanted.runs_on(t.number) and not t.ptx)
            return tuple(t for t in members if not t.lacking_in(selection.toolkit))
        variants = "fa" if "f" in needs else "a" if needs else ""
        specific = (CudaTarget.of(wanted.number, variant) for variant in variants)
        return tuple(t for t in specific if not t.lacking_in(selection.toolkit))[:1]

    def merged(self, targets: Iterable[Target]) -> tuple[Target, ...]:
        """Sorted, and without sm_100 beside sm_100f, a pair that nvcc refuses."""
        every = set(of_cuda(targets))
        kept = (t for t in every if t.variant or t.ptx or CudaTarget.of(t.number, "f") not in every)
        return tuple(sorted(kept, key=lambda t: (t.number, t.ptx, t.variant)))

    def why_unsupported(self, target: Target, toolkit: str) -> str | None:
        return of_cuda([target])[0].lacking_in(toolkit)

    def is_family(self, target: Target) -> bool:
        return isinstance(target, CudaTarget) and target.variant == "f" and not target.ptx

    def devices(self, units: Counter[tuple[Target, ...]], toolkit: str | None) -> Iterator[Device]:
        assert toolkit
        for number, row in CAPABILITIES.items():
            if "renamed" in row and Version(toolkit) >= Version(row["removed"]):
                continue
            picks: Counter[Target] = Counter()
            for archs, count in units.items():
                # The driver takes machine code before PTX, then the most specific target.
                if usable := [target for target in of_cuda(archs) if target.runs_on(number)]:
                    best = max(usable, key=lambda t: (not t.ptx, t.number, t.variant == "a"))
                    picks[best] += count
            if picks:
                name = CudaTarget.of(number).capability
                yield Device(name, row["devices"], self.merged(picks), picks.total())

    def all_devices(self) -> list[Target]:
        return [CudaTarget.of(number) for number in sorted(CAPABILITIES)]

    def device_name(self, device: Target) -> str:
        return of_cuda([device])[0].capability

    def product_names(self, device: str) -> str:
        rows = (row for n, row in CAPABILITIES.items() if CudaTarget.of(n).capability == device)
        return next((str(row["devices"]) for row in rows), "")

    def runs_on(self, arch: str, device: Target) -> bool:
        match = _CANONICAL.fullmatch(arch)
        target = match and CudaTarget.of(int(match[2]), match[3], ptx=match[1] == "compute")
        return bool(target and target.runs_on(of_cuda([device])[0].number))


def _checked_toolkit(text: str) -> str:
    version = values.option("--cuda", text, values.minor_version)
    if Version(version) < Version(_OLDEST_TOOLKIT):
        raise InputError(
            f"--cuda: CUDA {version} is older than the oldest supported, {_OLDEST_TOOLKIT}"
        )
    return version


def _as_family(
    target: CudaTarget, families: Iterable[CudaTarget], toolkit: str, notes: list[str]
) -> CudaTarget:
    family = next((f for f in families if f.runs_on(target.number) and not target.ptx), None)
    if family is None or family == target:
        return target
    if reason := family.lacking_in(toolkit):
        raise InputError(f"the family policy cannot be used. {reason}")
    notes.append(f"the family policy builds {family} in place of {target}")
    return family
