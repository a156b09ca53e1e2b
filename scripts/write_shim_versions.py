"""Rewrites the audit's table of the torch release that brought each function of the C shim.

Give it the `include` folder of the newest torch.
"""

import json
import re
import sys
from pathlib import Path

TABLE = Path(__file__).resolve().parent.parent / "build_tools/_audit/torch_shim.json"
_FOLDERS = ("stable/c", "inductor/aoti_torch/c", "inductor/aoti_torch/generated")
_TOKEN = re.compile(
    r"^#\s*(?P<directive>if\w*|endif)\b(?P<test>.*)|^AOTI_TORCH_EXPORT\b[^;(]*?(?P<name>\w+)\(",
    re.MULTILINE,
)


def first_minors(header: str) -> dict[str, int]:
    found, guards = {}, [0]
    for token in _TOKEN.finditer(header):
        if token["name"]:
            found[token["name"]] = max(guards)
        elif token["directive"] == "endif":
            guards.pop()
        else:
            guard = re.search(r">= TORCH_VERSION_2_(\d+)_", token["test"])
            guards.append(int(guard[1]) if guard else 0)
    return {name: minor for name, minor in found.items() if minor}


if __name__ == "__main__":
    headers = (
        p for folder in _FOLDERS for p in Path(sys.argv[1], "torch/csrc", folder).glob("*.h")
    )
    minors = {
        name: minor for path in headers for name, minor in first_minors(path.read_text()).items()
    }
    table = {
        f"2.{m}": sorted(n for n in minors if minors[n] == m) for m in sorted({*minors.values()})
    }
    TABLE.write_text(json.dumps(table, indent=1) + "\n")
