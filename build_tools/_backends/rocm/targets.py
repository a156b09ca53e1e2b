"""AMD targets: a processor, optionally with features such as `gfx942:sramecc+:xnack-`."""

import json
import re
from pathlib import Path

from build_tools._backends.protocol import Targets
from build_tools._backends.target import Target
from build_tools._util import InputError, suggest

TABLE = json.loads(Path(__file__).with_name("targets.json").read_bytes())


class RocmTargets(Targets):
    variables = ("GPU_ARCHS", "PYTORCH_ROCM_ARCH")  # Docker images set the second to every arch
    prefixes = ("gfx",)
    resembles = r"gfx|mi\d"
    products = TABLE["products"]
    brands = ("amd", "instinct", "radeon", "ai", "pro")
    processors = {name: row["devices"] for name, row in TABLE["processors"].items()}  # noqa: RUF012

    def parse(self, token: str) -> tuple[Target, ...]:
        processor, *features = token.lower().split(":")
        if successor := TABLE["retired"].get(processor):
            raise InputError(f"ROCm has retired {token!r}. Did you mean {successor!r}?")
        if processor not in self.processors:
            plain = re.sub(r"^(gfx)+", "", processor)
            # The digits of an unknown product, such as MI900, say nothing about its processor.
            advice = (
                suggest(f"gfx{plain}", self.processors)
                if plain[:1].isdigit()
                else "Name each processor, as in gfx942,gfx950. `rocminfo` prints a GPU's."
            )
            raise InputError(f"{token!r} is not a ROCm target. {advice}")
        allowed = [n + sign for n in TABLE["processors"][processor]["features"] for sign in "+-"]
        for feature in features:
            if feature not in allowed:
                raise InputError(f"{token!r}: no feature {feature!r}. {suggest(feature, allowed)}")
        if len({feature[:-1] for feature in features}) < len(features):
            raise InputError(f"{token!r} sets a feature twice. Keep one setting of each.")
        return (Target(":".join([processor, *sorted(features)])),)

    def all_devices(self) -> list[Target]:
        return [Target(name) for name in self.processors if not name.endswith("-generic")]

    def runs_on(self, arch: str, device: Target) -> bool:
        """Code for a generic target, such as gfx11-generic, runs on its whole family."""
        processor, *features = arch.split(":")
        asked, *given = device.name.split(":")
        family = TABLE["generic"].get(processor, re.escape(processor))
        opposite = {feature.translate(str.maketrans("+-", "-+")) for feature in given}
        fits = processor == asked or re.fullmatch(family, asked) is not None
        return fits and not opposite.intersection(features)
