"""The new pin names no torch API that is unknown to the bridge.

This reads text, since `bump` needs no toolchain. So it objects only to a name that is nowhere in
the bridge's headers, and leaves the rest to `--verify`. That includes ATen's operators, which the
bridge generates from the toolchain's torch.
"""

import functools
import re
from collections.abc import Iterator

from build_tools._backends import vendor_words
from build_tools._build.layout import BRIDGE
from build_tools._commands.add.live_code import LiveCode
from build_tools._commands.add.obstacles import PYTHON_HEADERS, TORCH_HEADERS, Obstacle
from build_tools._commands.bump.checks.failure import FailedCheck, Fix
from build_tools._commands.bump.drift.pins import Pins
from build_tools._cxx.declarations import public_names
from build_tools._cxx.source import Source
from build_tools._recipe.model import LIBTORCH_BACKENDS
from build_tools._toolchains import header_aliases
from build_tools._util import listing

_HEADERS = BRIDGE / "include"
_OF_TOOLCHAIN = (
    *("torch/headeronly/", "torch/csrc/stable/", "torch/csrc/inductor/aoti_torch/"),
    "ATen/ops/",
)
_MAY_BE_OPERATOR = re.compile(r"(at|torch)::[a-z_]\w*")
_USES_TORCH = re.compile(r"\b(at|c10|torch|py|pybind11)(::|/)|\b(AT|TORCH)_|\bPy[A-Z]|ATen/|THC/")
_TORCH_HINTS = ("::", "/", "AT_", "TORCH_", "Py")  # far quicker to look for
_QUALIFIED = r"(at|c10|caffe2|torch|py|pybind11)::\w"
_MACRO = r"(AT|TORCH|C10_CUDA|C10_THROW|THC|PYBIND11)_|Py(?!Init_)[A-Z_]"
# torch's header-only library has these, so they work with the bridge too.
_HEADER_ONLY = re.compile(
    r"stable|headeronly|k[A-Z]\w*|Half|BFloat16|Float[48]_\w+|complex\w*|q?u?int\d\w*|bits\d\w*"
    r"|polar|ScalarType|DeviceType|Layout|MemoryFormat|CppTypeToScalarType|toString|impl|bit_cast"
    r"|AT_(FORALL_\w+|WRAP|EXPAND)|TORCH_BOX|TORCH_ERROR_CODE_CHECK"
)


def check_apis(pins: Pins) -> Iterator[FailedCheck]:
    old, new = pins.old.compiled, pins.new.compiled
    if not any(_uses_torch(new.sources[path]) for path in pins.changed_code):
        return
    is_stable = new.recipe.library.abi == "stable"
    found = [o for o in unknown_apis(new.live) if is_stable or o.needs_python]
    known = {obstacle.api for obstacle in unknown_apis(old.live)} if found else set()
    if added := list({o.api: o for o in reversed(found) if o.api not in known}.values())[::-1]:
        can_switch = new.recipe.library.backend in LIBTORCH_BACKENDS
        can_switch &= not any(obstacle.needs_python for obstacle in added)
        fixes = (Fix("library.abi", '"libtorch"', "set"),) if can_switch else ()
        other = ", or use the libtorch ABI, which ties the wheel to one torch" if fixes else ""
        message = (
            f"the new pin uses APIs that the bridge lacks: {listing(added, 4)}. "
            f"Remove them with a patch{other}."
        )
        yield FailedCheck("apis", message, fixes, True)


def unknown_apis(code: LiveCode) -> tuple[Obstacle, ...]:
    found = {
        Obstacle(item.path, item.line, f"<{item.name}>", item.name.startswith(PYTHON_HEADERS))
        for item in code.outside
        if item.name.startswith((*TORCH_HEADERS, *PYTHON_HEADERS))
        and not item.name.startswith(_OF_TOOLCHAIN)
        and item.name.rpartition("/")[0] not in header_aliases.FOLDERS
        and not (_HEADERS / item.name).is_file()
    }
    users = {path: source for path, source in code.sources.items() if _uses_torch(source)}
    known = _bridge_words() | {name for s in code.sources.values() for name in s.macros}
    for source in users.values():
        if any(source.names(r"namespace\s+(at|c10|torch)\b[\w:\s]*\{")):
            known |= {"native", *public_names(source).get("", ())}  # it adds to torch's namespaces
    for path, source in users.items():
        for line, api, words in _uses(source):
            # A word after a type, such as a member of c10::Half, is that type's own matter.
            if not (known.issuperset(words) or any(map(_HEADER_ONLY.fullmatch, words))):
                found.add(Obstacle(path, line, api, api.lower().startswith("py")))
    return tuple(sorted(found))


def _uses_torch(source: Source) -> bool:
    text = source.text
    return any(hint in text for hint in _TORCH_HINTS) and bool(_USES_TORCH.search(text))


def _uses(source: Source) -> Iterator[tuple[int, str, list[str]]]:
    """The line, the API, and the words that the bridge must have for it."""
    for line, name, _ in source.names(_QUALIFIED):
        if not _MAY_BE_OPERATOR.fullmatch(name):
            yield line, name, name.split("::")[1:]
    for line, name, _ in source.calls(_MACRO):
        yield line, name, [name]


@functools.cache
def _bridge_words() -> frozenset[str]:
    headers = (path for path in _HEADERS.rglob("*") if path.is_file())
    words = {word for path in headers for word in Source(path.read_bytes()).words}
    # A macro pastes the vendor's prefix in front of some names.
    return frozenset(prefix + word for word in words for prefix in ("", *vendor_words()))
