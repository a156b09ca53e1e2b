"""Which branches of `#if` may be compiled. None means "cannot tell" throughout."""

import functools
from collections.abc import Callable, Iterator
from operator import eq, ge, gt, le, lt, ne

from build_tools._cxx.source import Directive, Source
from build_tools._cxx.syntax import Node, child, parse, text

_COMPARISONS: dict[str, Callable[..., bool]]
_COMPARISONS = {"==": eq, "!=": ne, "<": lt, "<=": le, ">": gt, ">=": ge}


class Macros:
    def __init__(self, is_predefined: Callable[[str], bool | None] = lambda name: None) -> None:
        """`is_predefined` is asked about each macro that no directive has named."""
        self._is_predefined = is_predefined
        self._known: dict[str, tuple[bool | None, int | None]] = {}  # is it defined; its number

    def define(self, name: str, body: str | None, is_certain: bool = True) -> None:
        """`body` is None for `#undef`."""
        self._known[name] = (body is not None, _number(body or "")) if is_certain else (None, None)

    def is_defined(self, name: str) -> bool | None:
        return self._known[name][0] if name in self._known else self._is_predefined(name)

    def is_true(self, condition: str) -> bool | None:
        try:
            return _or(self._value(_expression(condition)))
        except RecursionError:
            return None

    def _value(self, node: Node | None) -> int | None:
        kind, parts = (node.type, node.named_children) if node else ("", [])
        match kind, text(child(node, "operator")), parts:
            case "number_literal", _, _:
                return _number(text(node))
            case "identifier", _, _ if self.is_defined(text(node)) is False:
                return text(node) == "true"
            case "identifier", _, _:
                return self._known.get(text(node), (None, None))[1]
            case "preproc_defined", _, [name]:
                return self.is_defined(text(name))
            case "parenthesized_expression", _, [inner]:
                return self._value(inner)
            case "unary_expression", "!", [inner]:
                return _not(self._value(inner))
            case "binary_expression", "||", [left, right]:
                return _or(self._value(left), self._value(right))
            case "binary_expression", "&&", [left, right]:
                return _not(_or(_not(self._value(left)), _not(self._value(right))))
            case "binary_expression", sign, [left, right] if sign in _COMPARISONS:
                sides = self._value(left), self._value(right)
                return None if None in sides else _COMPARISONS[sign](*sides)
        return None

    def live(self, source: Source, is_certain: bool = False) -> Iterator[tuple[Directive, bool]]:
        """Each directive after which code may be compiled, and whether it certainly is.

        Macros are defined on the way, so read an included file before you take the next item.
        """
        is_live: bool | None = is_certain or None
        blocks: list[tuple[bool | None, bool | None]] = []  # live outside it; a branch was taken
        for directive in source.directives:
            keyword = directive.keyword
            if keyword in ("if", "ifdef", "ifndef"):
                blocks.append((is_live, False))
            if blocks and keyword.removeprefix("el") in ("if", "ifdef", "ifndef", "se"):
                outside, taken = blocks.pop()
                condition = self._test(directive)
                is_live = _not(_or(_not(outside), taken, _not(condition)))
                blocks.append((outside, _or(taken, condition)))
            elif blocks and keyword == "endif":
                is_live = blocks.pop()[0]
            elif is_live is not False and keyword in ("define", "undef"):
                name, body = directive.macro
                self.define(name, body if keyword == "define" else None, bool(is_live))
            if is_live is not False:
                yield directive, bool(is_live)

    def _test(self, directive: Directive) -> bool | None:
        if directive.keyword.endswith("def"):
            is_defined = self.is_defined(directive.macro[0])
            return _not(is_defined) if directive.keyword.endswith("ndef") else is_defined
        return directive.keyword == "else" or self.is_true(directive.argument)


@functools.lru_cache(maxsize=4096)
def _expression(condition: str) -> Node | None:
    root = parse(f"#if {' '.join(condition.split())}\n#endif\n")
    return None if root.has_error else child(root.children[0], "condition")


def _number(literal: str) -> int | None:
    digits = literal.strip().rstrip("uUlL")
    is_decimal = digits.isdecimal() and len(digits) < 20 and digits == str(int(digits))
    return int(digits) if is_decimal else None


def _not(value: int | None) -> bool | None:
    return None if value is None else not value


def _or(*values: int | None) -> bool | None:
    return True if any(values) else None if None in values else False
