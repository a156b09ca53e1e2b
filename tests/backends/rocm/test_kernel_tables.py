"""Asking a wheel's table for a shape."""

from pathlib import Path

import pytest

from helpers import runtime_module

tables = vars(runtime_module("_tables"))
SHAPES = [("bf16", 16, 1), ("bf16", 128, 0), ("fp8", 16, 4), ("fp8", 16, 1), ("fp8", 128, 4)]
ROWS = [
    {
        "shape": dict(zip(("type", "heads", "tokens"), map(str, shape), strict=True)),
        "symbol": f"k{n}",
        "file": "a.co",
    }
    for n, shape in enumerate(SHAPES)
]
TABLE = tables["KernelTable"]("mla", {"gfx950": ROWS}, Path("/wheel"))


def test_the_preferred_value_wins_whatever_the_order_of_rows():
    assert TABLE.find("gfx950", type="fp8", heads=16, tokens=(1, 4)).symbol == "k3"
    assert TABLE.find("gfx950", type="fp8", heads=16, tokens=(2, 4)).symbol == "k2"


def test_an_unsupported_shape_lists_the_nearest():
    with pytest.raises(tables["UnsupportedShapeError"]) as caught:
        TABLE.find("gfx950", type="fp8", heads=32, tokens=4)
    assert str(caught.value).splitlines() == [
        "no mla kernel for gfx950 has type=fp8 heads=32 tokens=4. The nearest are:",
        "  type=fp8 heads=16 tokens=4",
        "  type=fp8 heads=128 tokens=4",
        "  type=fp8 heads=16 tokens=1",
    ]


def test_another_arch_is_unsupported_but_a_misspelt_column_is_an_error():
    assert not TABLE.supports("gfx90a", heads=16)
    with pytest.raises(TypeError, match="no column 'head'"):
        TABLE.supports("gfx950", head=16)
