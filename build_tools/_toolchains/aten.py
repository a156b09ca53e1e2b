"""Generates the bridge's ATen functions and methods from a torch's own headers.

A fork's units see only declarations, which cost little to parse. The bridge always compiles the
definitions of the core operators. The others are compiled if the linker asks for them.
"""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from build_tools._cxx.aten_headers import AtenFunction, Parameter, aten_functions
from build_tools._toolchains.header_aliases import alias_of, header_aliases
from build_tools._util.files import fingerprint, sha256
from build_tools._util.tool_files import tool_files

_FOLDER = "kernel_wheels/generated"
_ON_DEMAND = f"{_FOLDER}/on_demand_definitions.inc"
_TABLE = "_toolchains/aten.json"
_GENERATOR = (
    _TABLE,
    "_toolchains/aten.py",
    "_toolchains/header_aliases.py",
    "_cxx/aten_headers.py",
)
_INTERNAL_HEADERS = ("_dispatch.h", "_meta.h", "_native.h", "_ops.h")
_FROM_OPTIONS = {
    "dtype": "options.scalar_type_opt()",
    "layout": "options.layout_opt()",
    "device": "options.device_opt()",
    "pin_memory": "options.pinned_memory_opt()",
    "memory_format": "kernel_wheels::memory_format_of(options, memory_format)",
}


def generator_version() -> str:
    return fingerprint([sha256(tool_files()[path]) for path in _GENERATOR])


def generate(include: Path, destination: Path) -> None:
    """`include` has all of torch's headers."""
    headers = sorted(
        path for path in include.glob("ATen/ops/*.h") if not path.name.endswith(_INTERNAL_HEADERS)
    )
    files = {f"ATen/ops/{path.name}": alias_of("aten.h") for path in headers}
    files |= header_aliases(include)
    files |= _generated_files(list(bridged_functions(include, headers)))
    for name, text in files.items():
        (destination / name).parent.mkdir(parents=True, exist_ok=True)
        (destination / name).write_text(text)


def bridged_functions(include: Path, headers: Iterable[Path]) -> Iterator[AtenFunction]:
    """Those whose C++ types the bridge has."""
    known = set(json.loads(tool_files()[_TABLE])["type_names"])
    for path in (*headers, include / "ATen/core/TensorBody.h"):
        for function in aten_functions(path.read_text(encoding="utf-8")):
            types = " ".join([function.result, *(one.type for one in function.parameters)])
            if known.issuperset(re.findall(r"[A-Za-z_]\w*", types)):
                yield function


def on_demand_names(generated: Path) -> frozenset[str]:
    """The functions and methods whose definitions are compiled only if a library calls them."""
    text = (generated / _ON_DEMAND).read_text()
    return frozenset(re.findall(r"^#ifdef KW_CALLS_(\w+)", text, re.MULTILINE))


def demand_list(names: Iterable[str]) -> bytes:
    """The lines that make bridge/src/aten/on_demand.cpp define these."""
    macros = [f"KW_CALLS_{name}" for name in sorted(names)]
    return "".join(f"#define {m}\n" for m in (["KW_ON_DEMAND", *macros] if macros else ())).encode()


def _generated_files(functions: list[AtenFunction]) -> dict[str, str]:
    table = json.loads(tool_files()[_TABLE])
    shortcuts, core = set(table["shortcuts"]), {*table["shortcuts"], *table["core"]}
    lines: dict[str, list[str]] = {}
    for function in functions:
        operator, is_symbolic = function.schema.operator, function.name.endswith("_symint")
        body = _call(function, has_shortcut=operator in shortcuts and not is_symbolic)
        forms = [("methods", "at::Tensor") if function.is_method else ("functions", "at")]
        if _is_factory(function):
            forms.append(("factories", "torch"))
        for file, scope in forms:
            lines.setdefault(file, []).append(f"{_signature(function)};")
            code = _factory_call(function) if scope == "torch" else body
            definition = f"{_signature(function, scope)} {{ {code} }}"
            if operator in core and not is_symbolic:
                lines.setdefault("core_definitions", []).append(definition)
            else:
                guarded = f"#ifdef KW_CALLS_{function.name}\n{definition}\n#endif"
                lines.setdefault("on_demand_definitions", []).append(guarded)
    return {f"{_FOLDER}/{file}.inc": "\n".join([*rows, ""]) for file, rows in lines.items()}


def _signature(function: AtenFunction, scope: str = "") -> str:
    """With a scope it starts a definition, which must not repeat the defaults."""

    def spelled(one: Parameter) -> str:
        return f"{one.type} {one.name}" + (f" = {one.default}" if one.default and not scope else "")

    name = f"{scope}::{function.name}" if scope else function.name
    parameters = ", ".join(map(spelled, function.parameters))
    return f"{function.result} {name}({parameters}){' const' if function.is_method else ''}"


def _has_options(function: AtenFunction) -> bool:
    return any(one.type == "at::TensorOptions" for one in function.parameters)


def _is_factory(function: AtenFunction) -> bool:
    """Whether namespace torch has its own version, which applies `requires_grad`."""
    return _has_options(function) and not function.is_method


def _factory_call(function: AtenFunction) -> str:
    names = (one.name for one in function.parameters)
    arguments = ", ".join("options.requires_grad(false)" if n == "options" else n for n in names)
    return f"KW_RETURN_WITH_GRAD(at::{function.name}({arguments}));"


def _call(function: AtenFunction, has_shortcut: bool) -> str:
    """A function's body, in the macros of bridge/src/aten/call.h."""
    schema = function.schema
    spelling = _FROM_OPTIONS if _has_options(function) else {}
    if function.is_method:
        spelling = {**spelling, "self": "const_cast<at::Tensor&>(*this)"}
    arguments = ", ".join(spelling.get(name, name) for name in schema.arguments)
    strings = ", ".join(map(json.dumps, (f"aten::{schema.name}", schema.overload, schema.text)))
    results = re.sub(r"const | &", "", function.result)
    call = f"KW_CALL(({results}), ({strings}), {arguments})"
    shortcut = f"KW_SHORTCUT({schema.operator.replace('.', '_')}, {arguments})"
    if "&" in function.result:
        returned = ", ".join(spelling.get(name, name) for name in schema.returned)
        returned = returned if len(schema.returned) == 1 else f"{{{returned}}}"
        return f"{f'if (!{shortcut}) ' if has_shortcut else ''}{call}; return {returned};"
    return f"{f'KW_RETURN_IF_DONE({shortcut}); ' if has_shortcut else ''}return {call};"
