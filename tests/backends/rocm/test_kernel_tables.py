"""Asking a wheel's table for a shape, and the loader's sentences for AMD and Ascend devices."""

from pathlib import Path

import pytest

from build_tools._backends.ascend.targets import soc_patterns

from helpers import runtime_module

tables = vars(runtime_module("_tables"))
checks = vars(runtime_module("_checks"))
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


def test_sentences_for_amd():
    record = {
        "wheel": "demo",
        "version": "1",
        "backend": "rocm",
        "archs": ["gfx950", "gfx942:xnack-"],
    }
    assert checks["amd_device_problem"](record, "MI300X", "gfx942:sramecc+:xnack-") is None
    assert checks["amd_device_problem"](record, "MI300X", "gfx942:xnack+") == (
        "demo 1 holds no code for this GPU, MI300X (gfx942:xnack+): "
        "it was built for gfx950, gfx942:xnack-."
    )
    assert checks["rocm_problem"](record, "2.10.0", "7.0.51831") is None
    assert "without ROCm" in checks["rocm_problem"](record, "2.10.0", None)


@pytest.mark.parametrize(
    ("name", "generation"),
    [
        ("Ascend910B3", "A2"),
        ("Ascend910_9382", "A3"),
        ("Ascend950PR_9599", "A5"),
        ("Ascend910B", None),
    ],
)
def test_an_npu_s_name_gives_its_generation(name, generation):
    assert checks["ascend_generation"]({"soc_patterns": soc_patterns()}, name) == generation
