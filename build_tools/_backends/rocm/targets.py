"""AMD targets: a processor, optionally with features such as `gfx942:sramecc+:xnack-`."""

import re

from build_tools._backends.target import Target, table
from build_tools._util.errors import InputError
from build_tools._util.text import suggest


def parse(token: str) -> tuple[Target, ...]:
    processor, *features = token.lower().split(":")
    processors, retired = table("rocm")["processors"], table("rocm")["retired"]
    if processor in retired:
        raise InputError(f"ROCm has retired {token!r}. Did you mean {retired[processor]!r}?")
    if processor not in processors:
        plain = re.sub(r"^(gfx)+", "", processor)
        # The digits of an unknown product, such as MI900, say nothing about its processor.
        advice = (
            suggest(f"gfx{plain}", processors)
            if plain[:1].isdigit()
            else "Name each processor, as in gfx942,gfx950. `rocminfo` prints a GPU's."
        )
        raise InputError(f"{token!r} is not a ROCm target. {advice}")
    allowed = [name + sign for name in processors[processor]["features"] for sign in "+-"]
    for feature in features:
        if feature not in allowed:
            raise InputError(f"{token!r}: no feature {feature!r}. {suggest(feature, allowed)}")
    if len({feature[:-1] for feature in features}) < len(features):
        raise InputError(f"{token!r} sets a feature twice. Keep one setting of each.")
    return (Target(":".join([processor, *sorted(features)])),)


def runs_on(arch: str, device: str) -> bool:
    """Code for a generic target, such as gfx11-generic, runs on each processor of its family."""
    processor, *features = arch.split(":")
    asked, *given = device.split(":")
    family = table("rocm")["generic"].get(processor, re.escape(processor))
    opposite = {feature.translate(str.maketrans("+-", "-+")) for feature in given}
    fits = processor == asked or re.fullmatch(family, asked) is not None
    return fits and not opposite.intersection(features)


def products(processor: str) -> str:
    return str(table("rocm")["processors"][processor]["devices"])
