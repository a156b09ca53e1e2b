"""CUDA targets: their spellings, the toolkits that have them and the devices that run them."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from packaging.version import Version

from build_tools._backends.target import Target
from build_tools._util import InputError

_SPELLING = re.compile(
    r"(?P<prefix>sm|compute)?[_-]?(?P<major>\d{1,2})\.?(?P<minor>\d)(?P<variant>[af]?)"
    r"(?P<suffix>-real|-virtual|\+ptx)?",
    re.ASCII,
)
_ANY_LATER = 9999
TABLE = json.loads(Path(__file__).with_name("targets.json").read_bytes())
CAPABILITIES: dict[int, dict[str, Any]] = {int(n): row for n, row in TABLE["capabilities"].items()}


def _is_tegra(capability: int) -> bool:
    return "tegra" in CAPABILITIES.get(capability, {})


@dataclass(frozen=True)
class CudaTarget(Target):
    number: int  # the compute capability without its dot
    variant: str  # "", "a" for one capability, or "f" for a family
    ptx: bool

    @staticmethod
    def of(number: int, variant: str = "", ptx: bool = False) -> "CudaTarget":
        return CudaTarget(f"{'compute' if ptx else 'sm'}_{number}{variant}", number, variant, ptx)

    @property
    def capability(self) -> str:
        return f"{self.number // 10}.{self.number % 10}"

    @property
    def newest_capability(self) -> int:
        """No later capability runs this code. Some earlier ones may not either: see `runs_on`."""
        if self.ptx and not self.variant:
            return _ANY_LATER
        if self.variant == "a" or _is_tegra(self.number):
            return self.number
        return self.number // 10 * 10 + 9

    def runs_on(self, capability: int) -> bool:
        """NVIDIA's rule for compiled code. A Jetson runs only its own machine code, or PTX."""
        if not self.ptx and (_is_tegra(self.number) or _is_tegra(capability)):
            return capability == self.number
        return self.compiles_for(capability)

    def compiles_for(self, capability: int) -> bool:
        """Whether that capability has every instruction that a source for this target may use."""
        if self.variant == "a" or (
            self.variant and (_is_tegra(self.number) or _is_tegra(capability))
        ):
            return capability == self.number
        last = _ANY_LATER if self.ptx and not self.variant else self.number // 10 * 10 + 9
        return self.number <= capability <= last

    @property
    def gencode(self) -> str:
        return f"--generate-code=arch=compute_{self.number}{self.variant},code={self.name}"

    def lacking_in(self, toolkit: str) -> str | None:
        """Why that CUDA version cannot compile this target, if it cannot."""
        row = CAPABILITIES[self.number]
        since = row[self.variant or "since"]
        if Version(toolkit) < Version(since):
            return f"CUDA {toolkit} has no {self}: the first toolkit that has it is {since}"
        if "removed" not in row or Version(toolkit) < Version(row["removed"]):
            return None
        if "renamed" in row:
            successor = CudaTarget.of(row["renamed"], self.variant, self.ptx)
            return f"CUDA {row['removed']} renamed {self} to {successor}"
        return f"CUDA {row['removed']} removed {self}: it needs an older toolkit"


def of_cuda(targets: Iterable[Target]) -> list[CudaTarget]:
    return [target for target in targets if isinstance(target, CudaTarget)]


def parse(token: str) -> tuple[CudaTarget, ...]:
    match = _SPELLING.fullmatch(token.lower())
    if not match:
        raise _unknown(token)
    number, variant = int(match["major"] + match["minor"]), match["variant"]
    if (variant or "since") not in CAPABILITIES.get(number, {}):
        raise _unknown(token)
    ptx_only = match["prefix"] == "compute" or match["suffix"] == "-virtual"
    if ptx_only and match["suffix"] in ("-real", "+ptx"):
        raise _unknown(token)
    kinds = (False, True) if match["suffix"] == "+ptx" else (ptx_only,)
    return tuple(CudaTarget.of(number, variant, ptx) for ptx in kinds)


def _unknown(token: str) -> InputError:
    digits = "".join(re.findall(r"[0-9]", token))[:4]
    if generation := TABLE["generations"].get(token.lower().removesuffix("+ptx")):
        advice = f"Name the targets: {generation}."
    elif digits and re.match(r"(?i)\W*(sm|compute|arch|\d)", token):
        advice = f"Did you mean {_closest(int(digits), token)}?"
    else:
        # The digits of an unknown product, such as H300, say nothing about its capability.
        advice = (
            "Name each target, as in sm_90a,sm_100a or 8.6+PTX. "
            "`nvidia-smi --query-gpu=compute_cap --format=csv` prints a GPU's capability."
        )
    return InputError(f"{token!r} is not a CUDA target. {advice}")


def _closest(number: int, token: str) -> CudaTarget:
    if number < 20:  # a major version alone
        number *= 10
    elif number >= 500:  # spelt as __CUDA_ARCH__
        number //= 10
    number = min(CAPABILITIES, key=lambda candidate: abs(candidate - number))
    letter = re.search(r"\d\W?([af])", token.lower())
    variants = [v for v in (letter[1], "a") if v in CAPABILITIES[number]] if letter else []
    return CudaTarget.of(number, variants[0] if variants else "")
