"""Rewrites the table in docs/bridge.md: the names that the bridge declares and its probes use."""

import re
from collections.abc import Iterator
from pathlib import Path

from bridge_names import names_in

from build_tools._cxx.source import Source

ROOT = Path(__file__).parent.parent
PAGE = ROOT / "docs/bridge.md"
PROBES = ROOT / "tests/forks/probe"
AREAS = {
    "Tensors": ["tensor.h", "indexing.h"],
    "Free functions": ["functions.h"],
    "Factories": ["factories.h"],
    "nn::functional": ["functional.h"],
    "Generators": ["generator.h", "philox.h"],
    "Options and devices": ["options.h", "device_guard.h"],
    "Types": ["dtype.h", "scalar.h", "sym_int.h", "array_ref.h", "list.h", "shapes.h"],
    "Numerics": ["numerics.h"],
    "Dispatch": ["dispatch.h", "parallel.h"],
    "Checks": ["error.h", "tensor_checks.h"],
    "Global state": ["context.h"],
    "CUDA": ["cuda.h", "cuda_event.h", "cublas.h"],
    "In kernels": ["kernel_utils.h", "atomics.h", "index_math.h", "tensor_info.h"],
    "torch.library": ["library.h"],
}
# The bridge's own plumbing, and types that callers reach without naming them.
UNNAMED = {
    *("shim_handle", "scalar_type_opt", "python_object", "Base", "Payload", "PaddingMode"),
    *("DeprecatedTypeProperties", "integer_range", "EllipsisIndexType", "TensorIndex"),
    *("ITensorListRef", "value_type", "nullopt_t", "overload_selector", "module", "begin", "end"),
}


def _declared(headers: list[str]) -> list[str]:
    found: list[str] = []
    for names in map(names_in, headers):
        members = (member for listed in names.members.values() for member in listed)
        found += [*names.free, *members, *names.macros]
    return [name for name in dict.fromkeys(found) if name not in UNNAMED]


def _words(on_gpu: bool) -> set[str]:
    paths = (path for path in PROBES.iterdir() if (path.suffix == ".cu") == on_gpu)
    code = "".join(Source(path.read_bytes()).code for path in paths)
    return set(re.findall(r"\w+", re.sub(r"(?m)^(TENSOR|TEXT)\(\w+", "", code)))


def untested() -> list[str]:
    used = _words(on_gpu=False) | _words(on_gpu=True)
    return [name for headers in AREAS.values() for name in _declared(headers) if name not in used]


def _rows() -> Iterator[str]:
    on_cpu, on_gpu = _words(on_gpu=False), _words(on_gpu=True)
    for area, headers in AREAS.items():
        names = sorted(_declared(headers), key=str.lower)
        yield f"| {area} | " + ", ".join(f"`{n}`" for n in names if n in on_cpu | on_gpu) + " |"


def updated(page: str) -> str:
    table = "\n".join(["| Area | Names |", "|---|---|", *_rows()])
    return re.sub(r"(?s)(?<=write_bridge_table.py -->\n).*?(?=\n<!-- end)", lambda _: table, page)


if __name__ == "__main__":
    PAGE.write_text(updated(PAGE.read_text()))
