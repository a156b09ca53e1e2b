"""Tells which of a compiler's errors are about an API of torch, pybind or Python, and names it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from build_tools._toolchains.compiler_errors import CompilerError

PYTHON_HEADERS = ("pybind11/", "nanobind/", "torch/csrc/python", "torch/csrc/jit/python")
TORCH_HEADERS = ("ATen/", "c10/", "caffe2/", "torch/", "THC/", "TH/")
# torch's wheel has these libraries' headers beside its own, so an extension finds them too.
_BUNDLED_HEADERS = (
    *("advisor-annotate.", "clog.", "cpuinfo.", "dnnl", "fbgemm/", "fmt/", "fp16", "fxdiv."),
    *("google/", "ittnotify", "jitprofiling.", "kineto/", "legacy/", "libittnotify.", "libshm."),
    *("nnpack.", "oneapi/", "psimd.", "pthreadpool.", "qnnpack_func.", "sleef.", "tensorpipe/"),
)
_OF_TORCH = re.compile(r"(at|c10|caffe2|torch)::|(AT|TORCH|C10|THC)_")
_OF_PYTHON = re.compile(r"(py|pybind11)::|PYBIND11_|_?Py[A-Z_]")

_SCOPE = r"(?:\w+ )*(?P<scope>[\w:]+)(?:<.*?>)?"
# As gcc, nvcc and clang word them, with every kind of quote made a `'`.
_NAMING = tuple(
    map(
        re.compile,
        (
            rf"'(?P<name>\w+)' (?:is not a member of|in namespace|in) '{_SCOPE}'",
            rf"(?:\w+ )?'{_SCOPE}'(?: \{{aka '(?:\w+ )*(?P<aka>[\w:]+).*?'\}})?"
            r" has no member (?:named )?'(?P<name>\w+)'",
            rf"no \w+ named '(?P<name>\w+)' in (?:namespace )?'{_SCOPE}'",
            r"no matching function for call to '(?P<name>[\w:]+)",
            r"(?:identifier )?'(?P<name>[\w:]+)' (?:has not been|was not|is undefined|does not)",
            r".*(?:undeclared identifier|incomplete type) '(?:\w+ )*(?P<name>[\w:]+)",
        ),
    )
)


@dataclass(frozen=True, order=True)
class Obstacle:
    path: str
    line: int
    api: str  # the compiler's message, if that names none
    needs_python: bool = False  # if so, abi = "libtorch" does not help either
    message: str = ""

    def __str__(self) -> str:
        return f"{self.path}:{self.line}: {self.api}"


def comes_with_torch(header: str) -> bool:
    return header.startswith((*TORCH_HEADERS, *PYTHON_HEADERS, *_BUNDLED_HEADERS))


def api_of(error: CompilerError) -> str | None:
    if header := error.missing_header:
        return f"<{header}>" if comes_with_torch(header) else None
    message = error.message.replace('"', "'")
    said = next(filter(None, (pattern.match(message) for pattern in _NAMING)), None)
    parts = said.groupdict() if said else {}
    named = "::".join(filter(None, (parts.get("aka") or parts.get("scope"), parts.get("name"))))
    # The message stops at the first part that is unknown, while the marked name is whole.
    is_part = named.rpartition("::")[2] in error.marked.split("::")[1:]
    for name in (error.marked, named) if is_part else (named, error.marked):
        if _OF_TORCH.match(name) or _OF_PYTHON.match(name):
            return re.sub(r"^(at|torch)::(?=Tensor::)", "", name)
    return None


def obstacles_in(errors: Iterable[CompilerError]) -> tuple[Obstacle, ...]:
    """The errors that name such an API, once for each line."""
    found: dict[tuple[str, int, str], Obstacle] = {}
    for error in errors:
        if api := api_of(error):
            is_python = bool(_OF_PYTHON.match(api)) or api[1:].startswith(PYTHON_HEADERS)
            obstacle = Obstacle(error.path, error.line, api, is_python, error.message)
            found.setdefault((error.path, error.line, api), obstacle)
    return tuple(sorted(found.values()))
