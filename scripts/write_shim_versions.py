"""Rewrites the audit's tables of what torch exports, from the libraries of its real wheels.

    python scripts/write_shim_versions.py torch-2.9.1-*.whl torch-2.10.0-*.whl ...

Give it the CUDA build of each minor release, with none left out. The headers would not do: some
new functions have no version guard there.
"""

import itertools
import json
import sys
from collections.abc import Sequence
from pathlib import Path

from packaging.version import Version

from build_tools._audit.dependencies import read_distributions
from build_tools._audit.rules import is_torch_library
from build_tools._audit.torch_symbols import SHIM, SHIM_TABLE, WORDS_TABLE, Minor, family

_WITH_THE_SHIM = ("libtorch_cpu.so", "libtorch_cuda.so")


def exports_of(wheel: Path) -> tuple[Minor, tuple[set[str], set[str]]]:
    """The release, with its shim's functions and the families of all its symbols."""
    [torch] = read_distributions(wheel)
    exports = {
        Path(path).name: list(file.linkage.exports)
        for path, read in torch.libraries.items()
        if is_torch_library(Path(path).name) and (file := read(path))
    }
    if not all(name in exports for name in _WITH_THE_SHIM):
        raise SystemExit(f"{wheel} is not a CUDA build of torch")
    functions = {name for file in _WITH_THE_SHIM for name in exports[file] if SHIM.match(name)}
    families = {family(name) for names in exports.values() for name in names}
    version = Version(torch.version)
    return (version.major, version.minor), (functions, families)


def main(wheels: Sequence[Path]) -> None:
    releases = dict(sorted(map(exports_of, wheels)))
    for older, newer in itertools.pairwise(releases):
        if newer not in ((older[0], older[1] + 1), (older[0] + 1, 0)):
            raise SystemExit("a release between {}.{} and {}.{} is missing".format(*older, *newer))
    table: dict[str, dict[str, list[str]]] = {"added": {}, "removed": {}}
    before: set[str] = set()
    for minor, (now, _) in releases.items():
        release = "{}.{}".format(*minor)
        table["added"][release] = sorted(now - before)
        if before - now:
            table["removed"][release] = sorted(before - now)
        before = now
    SHIM_TABLE.write_text(json.dumps(table, indent=1) + "\n")
    families = {name for _, names in releases.values() for name in names}
    WORDS_TABLE.write_text("\n".join(sorted(families - {""})) + "\n")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        raise SystemExit(__doc__)
    main([Path(argument) for argument in sys.argv[1:]])
