"""Which way a preprocessor's condition falls, as far as the text can tell."""

import ast
import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

# Compilers and system headers may define these, so they are neither known nor absent.
_FOREIGN = re.compile(r"_|(CUDA|CUDART|CUB|THRUST|HIP|TORCH|C10|AT|NV)_(?!.*(ROCM|ASCEND))")
_OF_OTHER_PLATFORMS = re.compile(r"_WIN|_MSC|__APPLE|__CUDACC_RTC|__clang|__MUSA|__CCE|__SYCL")
_DEFINED = re.compile(r"\bdefined\s*(?:\(\s*(\w+)\s*\)|\s(\w+))")
_COMPARISONS: dict[type, Callable[[Any, Any], bool]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_LONGEST = 1000


@dataclass
class Macros:
    """None stands for "cannot tell" throughout."""

    values: dict[str, int | None] = field(default_factory=dict)
    absent: set[str] = field(default_factory=set)
    uncertain: set[str] = field(default_factory=set)

    @classmethod
    def of(cls, defines: Mapping[str, str], absent: set[str]) -> "Macros":
        return cls({name: _number(text) for name, text in defines.items()}, absent)

    def define(self, name: str, text: str | None, is_certain: bool) -> None:
        """`text` is None for `#undef`."""
        self.values.pop(name, None)
        self.absent.discard(name)
        self.uncertain.discard(name)
        if not is_certain:
            self.uncertain.add(name)
        elif text is None:
            self.absent.add(name)
        else:
            self.values[name] = _number(text)

    def is_defined(self, name: str) -> bool | None:
        if name in self.values:
            return True
        if name in self.absent or _OF_OTHER_PLATFORMS.match(name):
            return False
        return None if name in self.uncertain or _FOREIGN.match(name) else False

    def holds(self, condition: str) -> bool | None:
        if len(condition) > _LONGEST:
            return None
        # Python's `~` binds as C's `!` does.
        text = _DEFINED.sub(lambda match: f" defined('{match[1] or match[2]}') ", condition)
        text = re.sub(r"!(?!=)", "~", text.replace("~", "-")).replace("&&", " and ")
        text = re.sub(r"\b(\d+)[uUlL]+\b", r"\1", text.replace("||", " or "))
        try:
            value = self._value(ast.parse(text.strip(), mode="eval").body)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return None
        return None if value is None else bool(value)

    def _value(self, node: ast.expr) -> int | None:
        match node:
            case ast.Constant(int(number)):
                return number
            case ast.Name(name):
                return (
                    {"true": 1}.get(name, 0)
                    if self.is_defined(name) is False
                    else self.values.get(name)
                )
            case ast.Call(ast.Name("defined"), [ast.Constant(str(name))]):
                return self.is_defined(name)
            case ast.UnaryOp(ast.Invert(), operand):
                return None if (value := self._value(operand)) is None else not value
            case ast.Compare(left, [test], [right]) if type(test) in _COMPARISONS:
                sides = self._value(left), self._value(right)
                return None if None in sides else _COMPARISONS[type(test)](*sides)
            case ast.BoolOp(joint, parts):
                decisive = isinstance(joint, ast.Or)
                known = [None if (v := self._value(part)) is None else bool(v) for part in parts]
                return decisive if decisive in known else None if None in known else not decisive
        return None


def _number(text: str) -> int | None:
    return int(text) if re.fullmatch(r"\s*(0|[1-9][0-9]{0,18})\s*", text) else None
