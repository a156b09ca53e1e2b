"""Ascend targets: SoC names, reduced to the generation that shares their code."""

import re

from build_tools._backends.target import Target, table
from build_tools._util.errors import InputError


def parse(token: str) -> tuple[Target, ...]:
    soc = token.lower().removeprefix("ascend")
    generations = table("ascend")["generations"]
    for generation, row in generations.items():
        if soc == generation.lower() or re.fullmatch(row["pattern"], soc):
            return (Target(generation),)
    if soc == "910b":
        raise InputError(
            f"{token!r} is ambiguous: CANN uses it for a first-generation chip and for the A2 "
            "series. Write A2, or the full SoC name such as Ascend910B3."
        )
    known = "; ".join(f"{name} ({row['devices']})" for name, row in generations.items())
    raise InputError(f"{token!r} is not an Ascend target. Choose from: {known}.")


def products(generation: str) -> str:
    return str(table("ascend")["generations"][generation]["devices"])


def soc(generation: str) -> str:
    """Its name in an op package."""
    return str(table("ascend")["generations"][generation]["soc"])


def soc_patterns() -> dict[str, str]:
    return {name: row["pattern"] for name, row in table("ascend")["generations"].items()}
