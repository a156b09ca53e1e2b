"""The record in each wheel: what the wheel was built from, and what its loader needs to know.

The build writes it, and everything else reads it with `parse_record`. This module ships in wheels,
and `smoke` must run without the tool's dependencies, so it imports only the standard library.
"""

import json
import reprlib
import types
from typing import Any, TypedDict, cast, get_args, get_origin, is_typeddict

FORMAT = 1
RECORD_FILE = "kernel-wheels.json"
MODULE_RECORD_FILE = "module.json"  # the same keys, for each extension module after the first


class Variant(TypedDict):
    name: str  # also its folder in an index
    archs: list[str] | None  # the archs that were asked for; None for the recipe's default


class Patch(TypedDict):
    name: str
    status: str
    detail: str
    sha256: str


class Generated(TypedDict):
    """A `[[generate]]` command."""

    run: list[str]
    files: list[str]  # those that it made, changed or deleted
    digest: str  # of their names and contents


class Device(TypedDict):
    device: str
    products: str
    archs: list[str]  # the code that this device would run
    units: int  # how many units have code for it


class Unit(TypedDict):
    source: str
    module: str
    language: str
    archs: list[str]
    reason: str


class AbsentFunction(TypedDict):
    """A function of a unit that was left out of the build."""

    function: str
    source: str
    reason: str
    adds_bindings: bool


class Toolchain(TypedDict):
    origin: str  # "provisioned" or "system"
    gcc: str
    packages: dict[str, str]  # the SHA-256 of each, by file name


class Operator(TypedDict):
    namespace: str
    name: str
    overload: str
    schema: str
    doc: str
    bridged: bool  # it was made from a pybind function
    defined_on_load: bool  # by the library itself, not by the loader
    tags: list[str]
    schema_without_defaults: str  # for a process in which the fork computes other defaults
    module: str
    has_fake: bool


class PythonObject(TypedDict):
    """A name in a module that is not an operator or a plain constant."""

    name: str  # after its submodules, with dots
    kind: str  # function, class, enum, exception, submodule, value, or alias (of an operator)


class TableRow(TypedDict):
    shape: dict[str, str]
    symbol: str
    file: str  # relative to the module's folder


class BackendKeys(TypedDict):
    """Each backend fills its own keys and leaves the others empty."""

    runs_on: dict[str, tuple[int, int]]  # CUDA: each arch's lowest and highest compute capability
    hip: str | None  # ROCm: the version of the HIP headers
    tables: dict[str, dict[str, list[TableRow]]]  # ROCm: kernel tables, by name and then by arch
    soc_patterns: dict[str, str]  # Ascend: a regex for the SoC names of each generation


EMPTY_BACKEND_KEYS: BackendKeys = {"runs_on": {}, "hip": None, "tables": {}, "soc_patterns": {}}


class ModuleKeys(TypedDict):
    """What differs between the extension modules of one wheel."""

    module: str
    namespace: str
    library: str  # its file name
    needed_libraries: list[str]
    attributes: dict[str, Any]
    python_objects: list[PythonObject]
    signatures: list[str]  # of the bound functions; the loader checks that they have not changed
    aten_operators: list[str]  # the schema of each one that the library can call by name
    claimed_namespaces: list[str]  # as by TORCH_LIBRARY, which torch allows once for each


class Record(BackendKeys, ModuleKeys):
    format: int
    built_by: str
    recipe: str
    wheel: str
    version: str
    variant: Variant
    max_size_mb: float | None
    torch: str  # the oldest version that is supported
    torch_build: str | None  # the exact version, if the wheel links to libtorch
    modules: list[str]
    backend: str
    abi: str
    source: dict[str, str]  # the fork's pin
    sources: dict[str, dict[str, str]]  # each further pin, by name
    nested: dict[str, str]  # the commit of each submodule, by path
    patches: list[Patch]
    cuda: str | None
    compression: list[str]  # the methods with which the libraries' device code is stored
    policy: str
    features: dict[str, bool]
    archs: list[str]
    devices: list[Device]
    units: list[Unit]
    dropped: list[dict[str, str]]  # "kind", "reason", and either "arch" or "source"
    absent: list[AbsentFunction]
    toolchain: Toolchain
    operators: list[Operator]
    selftests: list[str]  # module names for `python -m`, the shortest first
    declared_libraries: list[str]  # what the recipe expects the user's machine to provide
    generated: list[Generated]
    generate_packages: dict[str, str]  # the SHA-256 of each package that those commands had


# Keys that earlier releases did not write, with the value that their absence means.
_DEFAULTS: dict[type, dict[str, object]] = {
    Record: {
        "variant": {"name": "", "archs": None},
        "abi": "stable",
        "sources": {},
        "generated": [],
        "generate_packages": {},
        **dict.fromkeys(("max_size_mb", "torch_build")),
        **{key: [] for key in ("modules", "signatures", "selftests", "declared_libraries")},
        "compression": [],
        "python_objects": [],
        "aten_operators": [],
        "claimed_namespaces": [],
        **EMPTY_BACKEND_KEYS,
    },
    Unit: {"module": ""},
    AbsentFunction: {"reason": "", "adds_bindings": False},
    Operator: {
        "defined_on_load": False,
        "tags": [],
        "schema_without_defaults": "",
        "module": "",
        "has_fake": False,
    },
}


class RecordError(Exception):
    """The message is a whole sentence, to follow the name of the wheel."""


def parse_record(text: bytes) -> Record:
    """Checks the type of every key in the model. Other keys are kept as they are."""
    try:
        found = json.loads(text)
        version = found.get("format") if isinstance(found, dict) else None
        if isinstance(version, int) and version > FORMAT:
            raise RecordError(
                f"its {RECORD_FILE} has format {version}, but this kernel-wheels reads only "
                f"format {FORMAT}. Upgrade kernel-wheels."
            )
        return cast(Record, checked(found, Record, "record"))
    except (ValueError, RecursionError) as error:
        raise RecordError(
            f"its {RECORD_FILE} is damaged: {error}. Download or build the wheel again."
        ) from error


def qualified_schemas(record: Record) -> list[str]:
    return [f"{operator['namespace']}::{operator['schema']}" for operator in record["operators"]]


def python_objects(record: Record, *kinds: str) -> list[str]:
    return [item["name"] for item in record["python_objects"] if item["kind"] in kinds]


def checked(value: Any, kind: Any, where: str) -> Any:
    """`value`, which is from JSON, if it has the type `kind`. Otherwise raises `ValueError`."""
    origin, inner = get_origin(kind), get_args(kind)
    if origin is types.UnionType:  # always `X | None`
        return None if value is None else checked(value, inner[0], where)
    if is_typeddict(kind) and isinstance(value, dict):
        value, keys = _DEFAULTS.get(kind, {}) | value, kind.__annotations__
        if missing := [key for key in keys if key not in value]:
            raise ValueError(f"{where}.{missing[0]} is missing")
        return value | {key: checked(value[key], keys[key], f"{where}.{key}") for key in keys}
    if origin is dict and isinstance(value, dict):
        return {key: checked(item, inner[1], f"{where}.{key}") for key, item in value.items()}
    if isinstance(value, list) and (origin is list or (origin is tuple and len(value) == 2)):
        return origin(checked(item, inner[0], f"{where}[{i}]") for i, item in enumerate(value))
    if kind is Any or type(value) is kind or (kind is float and type(value) is int):
        return value
    expected = "dict" if is_typeddict(kind) else "pair" if origin is tuple else kind.__name__
    raise ValueError(f"{where} should be of type {expected}, but is {reprlib.repr(value)}")
