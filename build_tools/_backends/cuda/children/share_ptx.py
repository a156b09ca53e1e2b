"""Gives an arch the PTX of another, if their code differs only where it cannot matter.

share_ptx.py list        after cicc: notes which source lines became device code
share_ptx.py probe ARCH  fails if ARCH cannot share, whichever lines those are
share_ptx.py share ARCH  writes cicc's outputs from the first arch's, the files `first.*`
"""

import gzip
import json
import mmap
import os
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from build_tools._backends.cuda.children.arch_differences import DifferenceError, differences
else:
    from arch_differences import DifferenceError, differences

_CODE = Path("kw_unit.cpp1.ii")
_MARKER = re.compile(rb'\n# (\d+) "(.*)"')


def _list_device_lines() -> None:
    """cicc writes all the device code that it compiles as C, with a marker for each statement."""
    lines: dict[str, list[int]] = {}
    with Path("kw_unit.cudafe1.gpu").open("rb") as file:
        code = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
        for line, path in sorted({marker.groups() for marker in _MARKER.finditer(code)}):
            lines.setdefault(os.fsdecode(path).rpartition("/")[2], []).append(int(line))
        asks_for_arch = code.find(b"__nvvm_reflect") >= 0
    Path("device_lines.json").write_text(json.dumps(None if asks_for_arch else lines))


def _share(arch: str) -> None:
    if (lines := json.loads(Path("first.device_lines.json").read_bytes())) is None:
        raise DifferenceError("it uses __nvvm_reflect")
    first = gzip.decompress(Path("first.code.gz").read_bytes())
    for file, first_line, last_line in differences(first, _CODE.read_bytes()):
        if any(first_line <= line <= last_line for line in lines.get(file, ())):
            raise DifferenceError(f"{file}:{first_line} differs")
    ptx, count = re.subn(
        rb"\n\.target sm_\w+\n", f"\n.target {arch}\n".encode(), Path("first.ptx").read_bytes()
    )
    if count != 1:
        raise DifferenceError("its PTX does not have one plain target")
    Path("kw_unit.ptx").write_bytes(ptx)
    Path("kw_unit.cudafe1.stub.c").write_bytes(Path("first.stub.c").read_bytes())


def main(action: str, arch: str = "") -> int:
    try:
        if action == "list":
            _list_device_lines()
        elif action == "probe":
            list(differences(Path("first.code").read_bytes(), _CODE.read_bytes()))
        else:
            _share(arch)
    except DifferenceError as difference:
        print(f"{arch} needs its own run of cicc: {difference}")
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
