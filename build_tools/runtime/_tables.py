"""The wheel's kernel tables: which shapes have a kernel, and where it is."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ._record import TableRow

_NEAREST = 3


class UnsupportedShapeError(ValueError):
    """No kernel has that shape. The message lists the nearest that do."""


@dataclass(frozen=True)
class Kernel:
    shape: Mapping[str, str]
    symbol: str
    path: Path


class KernelTable:
    """A shape is given by column. A tuple offers several values, the preferred one first."""

    def __init__(self, name: str, rows: Mapping[str, Sequence[TableRow]], folder: Path) -> None:
        self.name = name
        self._kernels = {
            arch: tuple(Kernel(row["shape"], row["symbol"], folder / row["file"]) for row in listed)
            for arch, listed in rows.items()
        }

    @property
    def archs(self) -> tuple[str, ...]:
        return tuple(self._kernels)

    def kernels(self, arch: str) -> tuple[Kernel, ...]:
        """`arch` may carry features, as torch's `gcnArchName` does."""
        return self._kernels.get(arch.partition(":")[0].lower(), ())

    def supports(self, arch: str, /, **shape: object) -> bool:
        try:
            self.find(arch, **shape)
        except UnsupportedShapeError:
            return False
        return True

    def find(self, arch: str, /, **shape: object) -> Kernel:
        kernels = self.kernels(arch)
        if not kernels:
            raise UnsupportedShapeError(
                f"the {self.name} table has no kernels for {arch}, only for {', '.join(self.archs)}"
            )
        wanted = {column: _choices(value) for column, value in shape.items()}
        if unknown := [column for column in wanted if column not in kernels[0].shape]:
            raise TypeError(
                f"the {self.name} table has no column {unknown[0]!r}, "
                f"only {', '.join(kernels[0].shape)}"
            )
        ranked = sorted(kernels, key=lambda kernel: _distance(kernel, wanted))
        if _distance(ranked[0], wanted)[0] == 0:
            return ranked[0]
        asked = " ".join(f"{column}={'|'.join(values)}" for column, values in wanted.items())
        shapes = (" ".join(f"{column}={k.shape[column]}" for column in wanted) for k in ranked)
        nearest = "".join(f"\n  {text}" for text in list(dict.fromkeys(shapes))[:_NEAREST])
        raise UnsupportedShapeError(
            f"no {self.name} kernel for {arch} has {asked}. The nearest are:{nearest}"
        )


def _choices(value: object) -> list[str]:
    values = value if isinstance(value, tuple | list) else [value]
    return [str(int(item) if isinstance(item, bool) else item) for item in values]


def _distance(kernel: Kernel, wanted: Mapping[str, list[str]]) -> tuple[int, float, list[int]]:
    """How many columns differ, by how much, and how far down the preferences the others are."""
    gaps, preferences = [], []
    for column, values in wanted.items():
        has = kernel.shape[column]
        if has in values:
            preferences.append(values.index(has))
        elif has.isdecimal() and values and values[0].isdecimal():
            gaps.append(abs(int(has) - int(values[0])) / max(int(has), int(values[0]), 1))
        else:
            gaps.append(1.0)
    return len(gaps), sum(gaps), preferences
