"""A library's imports against the Pythons and torches that its wheel claims."""

import functools
import json
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.tags import Tag

from build_tools._audit.findings import Finding, warning
from build_tools._binaries.library import Binary
from build_tools._binaries.linkage import CPYTHON, TORCH_CPP
from build_tools._text import counted, listing

Minor = tuple[int, int]
_MINORS = [(major, minor) for major in (1, 2, 3) for minor in range(60)]


@functools.cache
def _first_torch() -> dict[str, Minor]:
    """Of the C shim's functions that came with 2.10 or later."""
    added = json.loads(Path(__file__).with_name("torch_shim.json").read_bytes())
    return {name: (2, int(version[2:])) for version, names in added.items() for name in names}


def oldest_torch(libraries: Iterable[Binary]) -> tuple[Minor, str] | None:
    """With the symbol that decides it."""
    imports = (name for library in libraries for name in library.linkage.imports)
    return max(
        ((_first_torch()[name], name) for name in imports if name in _first_torch()), default=None
    )


def cpp_torch_imports(library: Binary) -> list[str]:
    return list(filter(TORCH_CPP.match, library.linkage.imports))


def check_torch(library: Binary, wanted: SpecifierSet | None) -> Iterator[Finding]:
    """`wanted` is None for a bare library, which claims nothing."""
    allowed = _allowed_minors(wanted) if wanted is not None else []
    claim = f"torch{wanted}" if wanted else "any torch"
    if tied := cpp_torch_imports(library):
        count, example = counted(len(tied), "C++ torch symbol"), min(tied, key=len)
        imports = f"{library.path} imports {count}, such as {example}"
        if len(allowed) > 1:
            yield Finding(
                "torch-abi", f"{imports}. They hold for one torch, but the wheel allows {claim}"
            )
        else:
            yield warning("torch-abi", f"{imports}, so it runs on one torch only")
    if (needed := oldest_torch([library])) and allowed and allowed[0] < needed[0]:
        (major, minor), symbol = needed
        yield Finding(
            "torch-version",
            f"{library.path} imports {symbol}, new in torch {major}.{minor}, "
            f"but the wheel allows {claim}",
        )


def _allowed_minors(wanted: SpecifierSet) -> list[Minor]:
    named = [specifier.version.removesuffix(".*") for specifier in wanted]

    def allows(minor: Minor) -> bool:
        prefix = "{}.{}".format(*minor)
        own = [version for version in named if f"{version}.".startswith(f"{prefix}.")]
        return any(
            wanted.filter([f"{prefix}.0", f"{prefix}.1", f"{prefix}.99", *own], prereleases=True)
        )

    return list(filter(allows, _MINORS))


def check_python(library: Binary, tags: Collection[Tag]) -> Iterator[Finding]:
    imports = list(filter(CPYTHON.match, library.linkage.imports))
    own = re.search(r"\.cpython-(\d+t?)[a-z]*-", library.path)
    for tag in sorted({(tag.interpreter, tag.abi) for tag in tags}):
        interpreter, abi = tag
        claim = f"the wheel is tagged {interpreter}-{abi}"
        if (
            own
            and not abi.startswith(f"cp{own[1]}")
            and (abi, interpreter) != ("none", f"cp{own[1]}")
        ):
            yield Finding("python-abi", f"{library.path} loads only on cp{own[1]}, but {claim}")
        if imports and interpreter.startswith("py"):
            yield Finding(
                "python-abi",
                f"{library.path} imports {listing(imports, 3)} from CPython, but {claim}",
            )
        elif imports and abi == "abi3" and (outside := _outside_stable_abi(imports, interpreter)):
            yield Finding(
                "python-abi",
                f"{library.path} imports {listing(outside, 3)}, outside that stable ABI, "
                f"but {claim}",
            )


def _outside_stable_abi(imports: Iterable[str], interpreter: str) -> list[str]:
    import abi3info

    oldest = int(interpreter[3:] or 2) if re.fullmatch(r"cp3\d{0,3}", interpreter) else 2
    items = (*abi3info.FUNCTIONS.values(), *abi3info.DATAS.values())
    stable = {item.symbol.name for item in items if item.added.minor <= oldest}
    return [name for name in imports if name not in stable]
