"""Operators that were added, removed or changed, and the edits to `[operators]` for them."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from build_tools._cxx.bindings import Binding
from build_tools._cxx.source import Source
from build_tools._recipe.edit import RecipeEditor
from build_tools._recipe.model import OperatorSettings
from build_tools._util import log

Bindings = Mapping[str, Sequence[Binding]]


@dataclass(frozen=True)
class OperatorChange:
    name: str
    old: str | None
    new: str | None


def still_registered(old: Bindings, new: Bindings) -> Bindings:
    """`new` without the operators of a function that the module no longer calls."""

    def is_reached(overloads: Sequence[Binding]) -> bool:
        return any(binding.is_reached for binding in overloads)

    return {n: own for n, own in new.items() if is_reached(own) or not is_reached(old.get(n, ()))}


def operator_changes(old: Bindings, new: Bindings) -> Iterator[OperatorChange]:
    for name in sorted({*old, *new}):
        before, after = (
            "; ".join(sorted(binding.signature for binding in side.get(name, ()))) or None
            for side in (old, new)
        )
        if before != after:
            yield OperatorChange(name, before, after)


def schema_changes(old: Sequence[str], new: Sequence[str]) -> Iterator[OperatorChange]:
    """Like `operator_changes`, but from the schemas of two builds."""

    def by_name(schemas: Sequence[str]) -> Bindings:
        plain = (schema.partition("::")[2] for schema in schemas)
        return {schema.partition("(")[0]: [Binding(schema)] for schema in plain}

    return operator_changes(by_name(old), by_name(new))


def follow_operators(
    editor: RecipeEditor, old: Bindings, new: Bindings, sources: Collection[Source]
) -> Iterator[str]:
    """Yields a warning for each setting that a person must fix."""
    for name, settings in editor.recipe().operators.items():
        if name in old and name not in new and not any(f'"{name}"' in s.text for s in sources):
            log.debug("operators.%s is removed, because the new pin does not bind it", name)
            editor.remove(("operators", name))
        elif len(old.get(name, ())) == len(new.get(name, ())) == 1 and old[name] != new[name]:
            names = _follow_arguments(editor, name, settings, old[name][0], new[name][0])
            for argument in (*settings.mutates, *settings.aliases.values()):
                if names and argument not in names:
                    yield f"operators.{name} names {argument}, which the operator no longer takes"


def _follow_arguments(
    editor: RecipeEditor, name: str, settings: OperatorSettings, old: Binding, new: Binding
) -> Sequence[str]:
    key, names = ("operators", name, "arguments"), new.keywords or settings.arguments
    if settings.arguments and not new.keywords and old.parameters and new.parameters is not None:
        own_names = dict(zip(old.parameters, settings.arguments, strict=False))
        same_places = len(new.parameters) == len(settings.arguments) and all(
            after == before or after not in own_names
            for before, after in zip(old.parameters, new.parameters, strict=False)
        )
        if not same_places:
            names = tuple(own_names.get(parameter, parameter) for parameter in new.parameters)
    if settings.arguments:
        editor.update_items(key, settings.arguments, names)
    return names
