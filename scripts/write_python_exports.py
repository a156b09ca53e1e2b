"""Rewrites the audit's table of symbols that CPython had before they joined the stable ABI.

    python scripts/write_python_exports.py python3.6 python3.7 ...

Give it an interpreter of each minor release, with none left out.
"""

import json
import subprocess
import sys
from collections.abc import Collection, Sequence

from build_tools._audit.python_abi import EARLY_EXPORTS, stable_since

_PROBE = (
    "import ctypes, sys; "
    "print(sys.version_info[1], *(n for n in sys.argv[1:] if hasattr(ctypes.pythonapi, n)))"
)


def exports_of(python: str, names: Collection[str]) -> tuple[int, set[str]]:
    minor, *found = subprocess.check_output([python, "-c", _PROBE, *names], text=True).split()
    return int(minor), set(found)


def main(pythons: Sequence[str]) -> None:
    exports = dict(exports_of(python, stable_since()) for python in pythons)
    oldest, newest, early = min(exports), max(exports), {}
    if len(exports) != newest - oldest + 1:
        raise SystemExit(f"a release between 3.{oldest} and 3.{newest} is missing")
    for name, joined in sorted(stable_since().items()):
        minor = min(joined - 1, newest)
        while name in exports.get(minor, ()):
            early[name], minor = minor, minor - 1
    table = {"oldest": oldest, "newest": newest, "since": early}
    EARLY_EXPORTS.write_text(json.dumps(table, indent=1) + "\n")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        raise SystemExit(__doc__)
    main(sys.argv[1:])
