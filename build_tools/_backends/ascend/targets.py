"""Ascend targets: SoC names, reduced to the generation that shares their code."""

import json
import re
from pathlib import Path

from build_tools._backends.protocol import Targets
from build_tools._backends.target import Target
from build_tools._util import InputError

TABLE = json.loads(Path(__file__).with_name("targets.json").read_bytes())
# Each has its `soc` name in an op package, a `pattern` for its chips, and its `devices`.
GENERATIONS: dict[str, dict[str, str]] = TABLE["generations"]


class AscendTargets(Targets):
    variables = ("SOC_VERSION",)
    resembles = r"a\d$|ascend|[39]\d\d[b-eg-z_]"
    products = TABLE["products"]
    brands = ("huawei", "ascend")
    processors = {name: row["devices"] for name, row in GENERATIONS.items()}  # noqa: RUF012

    def parse(self, token: str) -> tuple[Target, ...]:
        soc = token.lower().removeprefix("ascend")
        for generation, row in GENERATIONS.items():
            if soc == generation.lower() or re.fullmatch(row["pattern"], soc):
                return (Target(generation),)
        if soc == "910b":
            raise InputError(
                f"{token!r} is ambiguous: CANN uses it for a first-generation chip and for the A2 "
                "series. Write A2, or the full SoC name such as Ascend910B3."
            )
        known = "; ".join(f"{name} ({devices})" for name, devices in self.processors.items())
        raise InputError(f"{token!r} is not an Ascend target. Choose from: {known}.")
