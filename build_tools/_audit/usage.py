"""Guesses from a wheel's files how its libraries are loaded."""

import functools
import itertools
import posixpath
import re
from collections.abc import Iterable

from build_tools._audit.loader import SCRIPTS, installed_path
from build_tools._wheel.binary import Binary
from build_tools._wheel.contents import SCRIPT_ENDINGS, Contents

_LOADS = re.compile(
    r"CDLL|LoadLibrary|load_lib|load_module|dlopen|spec_from_file_location|ExtensionFileLoader"
    r"|LD_LIBRARY_PATH|LD_PRELOAD"
)
_LOADS_UNNAMED = re.compile(r"glob\(|listdir\(|iterdir\(|scandir\(|walk\(")
_SETS_LIBRARY_PATH = re.compile(r"LD_LIBRARY_PATH[\"']?\]? ?\+?=[^=]")
_LOADS_GLOBALLY = re.compile(r"RTLD_GLOBAL|LD_PRELOAD")
_READS_TORCH_VERSION = re.compile(r"torch\.__version__|version\([\"']torch[\"']\)")
_FROM_THE_LINKER = {"_init", "_fini", "_edata", "_end", "__bss_start"}


def module_name(library: Binary) -> str | None:
    """The dotted name under which `import` finds it, if it is an extension module."""
    folder, file = posixpath.split(library.path)
    name = file.partition(".")[0]
    is_package = name == "__init__"
    own = posixpath.basename(folder) if is_package else name
    entries = (f"PyInit_{own}", f"PyModExport_{own}")
    if not file.endswith(".so") or not any(entry in library.linkage.exports for entry in entries):
        return None
    return (folder if is_package else posixpath.join(folder, name)).replace("/", ".")


def alternatives(libraries: Iterable[Binary]) -> dict[str, list[Binary]]:
    """For each library, the other builds of it: with a similar name, and mostly the same functions.

    A process picks one of them, such as the one for its CUDA version or its network.
    """
    alike: dict[tuple[str, ...], list[Binary]] = {}
    for library in libraries:
        folder, name = posixpath.split(library.path)
        first_word = re.findall(r"[A-Za-z]+|$", name.removeprefix("lib"))[0]
        for key in ((name,), (folder, first_word)):
            alike.setdefault(key, []).append(library)
    found: dict[str, list[Binary]] = {}
    for group in (group for group in alike.values() if len(group) > 1):
        interfaces = [(library, _interface(library)) for library in group]
        for (one, ours), (other, theirs) in itertools.combinations(interfaces, 2):
            if 2 * len(ours & theirs) > max(len(ours), len(theirs)) and not _is_copy(one, other):
                found.setdefault(one.path, []).append(other)
                found.setdefault(other.path, []).append(one)
    return found


def _interface(library: Binary) -> set[str]:
    strong = {name for name, kinds in library.linkage.exports.items() if kinds[0].is_strong}
    kernels = (name for code in library.code.values() for name in code.kernels)
    return strong - _FROM_THE_LINKER or set(kernels)


def _is_copy(one: Binary, other: Binary) -> bool:
    """A wheel has no symbolic links, so libfoo.so and libfoo.so.1 are two equal files."""
    return (one.size, one.linkage, one.code) == (other.size, other.linkage, other.code)


class Usage:
    """The wheel's scripts are searched only when an answer depends on them."""

    def __init__(self, contents: Contents) -> None:
        self._contents = contents
        self._libraries = [binary for binary in contents.binaries if binary.host]

    @functools.cached_property
    def alternatives(self) -> dict[str, list[Binary]]:
        return alternatives(self._libraries)

    @functools.cached_property
    def _scripts(self) -> list[str]:
        texts = self._contents.texts
        return [texts[p].decode(errors="replace") for p in texts if p.endswith(SCRIPT_ENDINGS)]

    @functools.cached_property
    def _loading_scripts(self) -> list[str]:
        return list(filter(_LOADS.search, self._scripts))

    @functools.cached_property
    def loads_globally(self) -> bool:
        """Whether a script may put a library's symbols where every later library sees them."""
        return any(map(_LOADS_GLOBALLY.search, self._scripts))

    @functools.cached_property
    def extends_library_path(self) -> bool:
        return any(map(_SETS_LIBRARY_PATH.search, self._loading_scripts))

    @functools.cached_property
    def reads_torch_version(self) -> bool:
        return any(map(_READS_TORCH_VERSION.search, self._loading_scripts))

    @functools.cached_property
    def _opened(self) -> set[str]:
        return {library.path for library in self._libraries if self.is_opened(library)}

    def is_opened(self, library: Binary) -> bool:
        """Whether the wheel's own code appears to open it."""
        if self._contents.record is not None or module_name(library):
            return True
        return _is_named(library.path, self._loading_scripts)

    def mentions(self, name: str) -> bool:
        return any(name.partition(".so")[0] in script for script in self._loading_scripts)

    def may_preload(self, path: str) -> bool:
        scripts = self._loading_scripts
        return bool(scripts) and (
            _is_named(path, self._scripts) or any(map(_LOADS_UNNAMED.search, scripts))
        )

    def why_optional(self, library: Binary) -> str | None:
        """For a file that no other file links to: why a user may never load it."""
        if library.linkage.is_program:
            is_command = posixpath.dirname(installed_path(library.path)) == SCRIPTS
            return None if is_command else "it is a program that may never be run"
        if self._contents.record is not None:
            return None
        if library.path in self.alternatives:
            return "it is one of several builds of a library, of which a process picks one"
        if library.path in self._opened:
            return None
        others = (other for other in self._libraries if other is not library)
        if self._opened or any("dlopen" in other.linkage.imports for other in others):
            return "it looks like a plug-in, because no other library or script names it"
        return None


def _is_named(path: str, scripts: Iterable[str]) -> bool:
    stem = posixpath.basename(path).partition(".")[0].removeprefix("lib")
    pattern = re.compile(rf"\b(lib)?{re.escape(stem)}\b")
    return any(stem in script and pattern.search(script) for script in scripts)
