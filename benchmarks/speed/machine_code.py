"""Compares two wheels' CUDA machine code, kernel by kernel: `machine_code.py OURS THEIRS`."""

import json
import re
import sys
from collections import Counter
from pathlib import Path

from build_tools._binaries.kernels import Kernel
from build_tools._wheel.contents import read_contents

# Mangled name parts that contain the unit's path or its archs. Each starts with its length.
_BUILD_SPECIFIC = re.compile(r"(\d+)(_GLOBAL__N_|_INTERNAL_|_V_\d+_SM_)")


def _normalized(name: str) -> str:
    for match in reversed(list(_BUILD_SPECIFIC.finditer(name))):
        length = int(match[1][-2:])
        name = name[: match.start(2) - 2] + "?" + name[match.start(2) + length :]
    return name


def kernels(wheel: Path) -> dict[tuple[str, str], Kernel]:
    return {
        (arch, _normalized(name)): kernel
        for binary in read_contents(wheel).binaries
        for arch, code in binary.code.items()
        for name, kernel in code.kernels.items()
    }


def compare(ours: Path, theirs: Path) -> dict[str, object]:
    """Two kernels are the same only if every byte of their instructions is."""
    first, second = kernels(ours), kernels(theirs)
    counts: Counter[str] = Counter()
    others = []
    for key in sorted(first | second):
        a, b = first.get(key), second.get(key)
        verdict = "in one only" if not (a and b) else "same" if a.digest == b.digest else "differs"
        counts[verdict] += 1
        if verdict != "same":
            facts = [k and (k.size // 16, k.registers, k.spills) for k in (a, b)]
            others.append(
                {"arch": key[0], "kernel": key[1], "instructions, registers, spills": facts}
            )
    return {**counts, "not_the_same": others}


if __name__ == "__main__":
    print(json.dumps(compare(Path(sys.argv[1]), Path(sys.argv[2])), indent=1))
