"""Writes dispatcher schemas from C++ signatures and what the recipe adds to them."""

import contextlib
import json
import keyword
import re
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from build_tools._build.link.registrations import declared_schemas
from build_tools._recipe.model import OperatorSettings, Recipe
from build_tools._selftest.record import Operator, PythonObject
from build_tools._util import BuildError, InputError, suggest

Description = Mapping[str, Any]

# torch's schema parser has keywords beyond Python's, and a namespace in torch.ops has attributes.
_KEYWORDS = (*keyword.kwlist, "NoneType", "Ellipsis")
_NAMESPACE_ATTRIBUTES = re.compile(r"name|_dir|_kernel_wheels|__.*__")


def make_operators(
    recipe: Recipe, description: Description, module: str | None = None
) -> tuple[Operator, ...]:
    module = module or recipe.library.module
    namespace = recipe.namespace_of(module)
    seen: Counter[str] = Counter()
    operators = []
    names = list(dict.fromkeys(function["name"] for function in description["operators"]))
    torch_names = dict(zip(names, _schema_names(names, _NAMESPACE_ATTRIBUTES), strict=True))
    for function in description["operators"]:
        name = function["name"]
        overload = f"overload{seen[name]}" if seen[name] else ""
        seen[name] += 1
        full_name = ".".join(filter(None, (torch_names[name], overload)))
        settings = _settings(recipe, function)
        schema = full_name + _signature(recipe, function, settings, _defaults(function))
        plain = full_name + _signature(recipe, function, settings, {})
        operator = _operator(module, namespace, name, overload, schema)
        operator.update({"doc": function["doc"], "bridged": True, "schema_without_defaults": plain})
        operators.append(operator)
    operators += [_declared(module, *definition) for definition in declared_schemas(description)]
    operators += [
        _self_registered(module, schema)
        for schema in description["schemas"]
        if not schema.endswith("::")
    ]
    if not operators and not description["python_objects"]:
        raise BuildError(
            f"{module} defines no operator. Compile the unit that has the fork's "
            f"PYBIND11_MODULE or TORCH_LIBRARY, or write one under {recipe.folder / 'binding'}."
        )
    return tuple(operators)


def claimed_namespaces(description: Description) -> tuple[str, ...]:
    """Those that torch lets only one library define, as opposed to adding a fragment."""
    return tuple(s.removesuffix("::") for s in description["schemas"] if s.endswith("::"))


def unbound_settings(
    recipe: Recipe, operators: Sequence[Operator], python_objects: Sequence[PythonObject] = ()
) -> list[str]:
    """A message for each `[operators.NAME]` that names no operator."""
    others = {item["name"]: item["kind"] for item in python_objects}
    bound = {operator["name"] for operator in operators if operator["bridged"]}
    return [
        f"{recipe.path}: operators.{name}: "
        + (
            f"it is a Python {others[name]}, not an operator, so it has no settings. Remove them."
            if name in others
            else f"the library binds no such function. {suggest(name, sorted(bound))}"
        )
        for name in recipe.operators
        if name not in bound
    ]


def _self_registered(module: str, recorded: str) -> Operator:
    namespace, _, schema = recorded.partition("::")
    schema = " ".join(schema.split()).removeprefix(f"{namespace}::")
    return _declared(module, namespace, schema, ()) | {"defined_on_load": True}


def _declared(module: str, namespace: str, schema: str, tags: Sequence[str]) -> Operator:
    name, _, overload = schema.partition("(")[0].strip().partition(".")
    if _NAMESPACE_ATTRIBUTES.fullmatch(name):
        raise BuildError(
            f"the fork defines an operator called {name}, which torch.ops.{namespace} has an "
            "attribute for, so Python could not call it. Rename it with a patch."
        )
    return _operator(module, namespace, name, overload, schema) | {"tags": list(tags)}


def _operator(module: str, namespace: str, name: str, overload: str, schema: str) -> Operator:
    return {
        "namespace": namespace,
        "name": name,
        "overload": overload,
        "schema": schema,
        "doc": "",
        "bridged": False,
        "defined_on_load": False,
        "tags": [],
        "schema_without_defaults": "",
        "module": module,
        "has_fake": False,  # set when the record is written
    }


def _schema_names(names: Sequence[str], reserved: re.Pattern[str] | None = None) -> list[str]:
    """Each name, or a similar one if torch refuses it. Python callers use the fork's own."""

    def is_valid(name: str) -> bool:
        is_reserved = name in _KEYWORDS or bool(reserved and reserved.fullmatch(name))
        return name.isascii() and name.isidentifier() and not is_reserved

    chosen: list[str] = []
    for name in names:
        if not is_valid(name):
            name = re.sub(r"\W|^(?=\d)", "_", name.strip("_"), flags=re.ASCII) + "_"
            while not is_valid(name) or name in (*names, *chosen):
                name += "0"
        chosen.append(name)
    return chosen


def _settings(recipe: Recipe, function: Description) -> OperatorSettings:
    if function["name"] in recipe.operators:
        return recipe.operators[function["name"]]
    if function["results"] or not recipe.library.assume_writes:
        return OperatorSettings()
    # Otherwise torch.compile would drop the call as having no effect.
    names = _argument_names(function, OperatorSettings(), function["name"])
    kinds = (argument["type"] for argument in function["arguments"])
    tensors = (n for n, kind in zip(names, kinds, strict=True) if kind.startswith("Tensor"))
    return OperatorSettings(mutates=tuple(tensors))


def _signature(
    recipe: Recipe, function: Description, settings: OperatorSettings, defaults: Mapping[int, str]
) -> str:
    where = f"{recipe.path}: operators.{function['name']}"
    arguments, results = function["arguments"], list(function["results"])
    names = _argument_names(function, settings, where)
    tensors = [n for n, a in zip(names, arguments, strict=True) if a["type"].startswith("Tensor")]
    marks: dict[str, str] = {}
    for name in dict.fromkeys((*settings.mutates, *settings.aliases.values())):
        if name not in tensors:
            raise InputError(
                f"{where}: it has no tensor argument {name!r}. {suggest(name, tensors)}"
            )
        index = len(marks)
        alias_set = chr(ord("a") + index % 26) * (index // 26 + 1)
        marks[name] = f"({alias_set}{'!' if name in settings.mutates else ''})"
    for position, name in settings.aliases.items():
        if not "".join(results[int(position) : int(position) + 1]).startswith("Tensor"):
            raise InputError(f"{where}.aliases: result {position} of {results} is not a tensor")
        results[int(position)] = _marked(results[int(position)], marks[name])
    parts, schema_names = [], _schema_names(names)
    for index, (name, argument) in enumerate(zip(names, arguments, strict=True)):
        if argument["keyword_only"] and "*" not in parts:
            parts.append("*")
        kind = _marked(argument["type"], marks.get(name, ""))
        parts.append(f"{kind} {schema_names[index]}{defaults.get(index, '')}")
    returns = results[0] if len(results) == 1 else f"({', '.join(results)})"
    return f"({', '.join(parts)}) -> {returns}"


def _marked(schema_type: str, mark: str) -> str:
    return schema_type.replace("Tensor", f"Tensor{mark}", 1)


def _argument_names(function: Description, settings: OperatorSettings, where: str) -> Sequence[str]:
    given = [argument["name"] for argument in function["arguments"]]
    if settings.arguments and len(settings.arguments) != len(given):
        raise InputError(
            f"{where}.arguments: {len(settings.arguments)} names for {len(given)} arguments"
        )
    if settings.arguments and any(given) and list(settings.arguments) != given:
        raise InputError(f"{where}.arguments: the fork's py::arg already names them {given}")
    names = settings.arguments or [name or f"arg{index}" for index, name in enumerate(given)]
    if len(set(names)) < len(names):
        raise InputError(f"{where}: two arguments have the same name in {list(names)}")
    return names


def _defaults(function: Description) -> dict[int, str]:
    """By position, those that a schema can hold. The module's function knows them all."""
    defaults, rest_have_defaults = {}, True
    for index, argument in reversed(list(enumerate(function["arguments"]))):
        # A positional default must be followed only by defaults.
        if "default" in argument and (rest_have_defaults or argument["keyword_only"]):
            with contextlib.suppress(ValueError):
                defaults[index] = "=" + _literal(argument["default"], argument["type"])
        rest_have_defaults &= index in defaults or argument["keyword_only"]
    return defaults


def _literal(value: object, schema_type: str) -> str:
    if value is None and schema_type.endswith("?"):
        return "None"
    base = schema_type.removesuffix("?")
    if isinstance(value, list) and base in ("int[]", "float[]", "bool[]"):
        return f"[{', '.join(_literal(item, base[:-2]) for item in value)}]"
    if value == [] and base.endswith("[]"):
        return "[]"
    if isinstance(value, str) and base == "str" and value.isascii() and value.isprintable():
        return json.dumps(value)
    if isinstance(value, int) and base in ("bool", "int") and value < 2**63:
        return str(bool(value) if base == "bool" else int(value))
    # torch's parser reads no infinity, NaN or subnormal number.
    if isinstance(value, int | float) and base == "float" and (not value or _is_normal(value)):
        return repr(float(value))
    raise ValueError(value)


def _is_normal(number: float) -> bool:
    return sys.float_info.min <= abs(number) <= sys.float_info.max
