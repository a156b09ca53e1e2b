"""Writes the AMD processors that a clang knows into build_tools/_backends/rocm/targets.json.

Run it with the provisioned clang++ as its argument, after moving the pinned LLVM.
"""

import json
import re
import struct
import subprocess
import sys
from pathlib import Path
from typing import Any

TABLE = Path(__file__).parent.parent / "build_tools/_backends/rocm/targets.json"
_ELF_FLAGS_OFFSET = 48
_FEATURES = ("sramecc", "xnack")


def clang_output(clang: str, *options: str) -> bytes:
    command = [clang, "--no-default-config", "--target=amdgcn-amd-amdhsa", "-nogpulib", *options]
    done = subprocess.run(command, input=b"", capture_output=True, check=True)
    return done.stdout or done.stderr


def processors(clang: str) -> list[str]:
    listed = clang_output(clang, "--print-supported-cpus").decode()
    return re.findall(r"(?m)^\s+(gfx\S+)$", listed)


def accepts(clang: str, target: str) -> bool:
    try:
        clang_output(clang, f"-mcpu={target}", "-###", "-xc", "-c", "-")
    except subprocess.CalledProcessError:
        return False
    return True


def describe(clang: str, processor: str) -> dict[str, Any]:
    code = clang_output(clang, f"-mcpu={processor}", "-xassembler", "-c", "-", "-o", "-")
    [flags] = struct.unpack_from("<I", code, _ELF_FLAGS_OFFSET)
    features = [name for name in _FEATURES if accepts(clang, f"{processor}:{name}+")]
    return {"elf": f"{flags & 0xFF:#x}", "features": features}


def main(clang: str) -> None:
    table = json.loads(TABLE.read_bytes())
    names = sorted(processors(clang), key=lambda name: (len(name), name))
    table["processors"] = {
        name: {"devices": "", **table["processors"].get(name, {}), **describe(clang, name)}
        for name in names
    }
    sections = (
        f'  "{section}": {{\n'
        + ",\n".join(f'    "{name}": {json.dumps(row)}' for name, row in rows.items())
        + "\n  }"
        for section, rows in table.items()
    )
    TABLE.write_text("{\n" + ",\n".join(sections) + "\n}\n")


if __name__ == "__main__":
    main(sys.argv[1])
