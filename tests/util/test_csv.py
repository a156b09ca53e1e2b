import pytest
from hypothesis import given
from hypothesis import strategies as st

from build_tools._util.csv import read_rows

FULL_WIDTH = {ord("0") + digit: 0xFF10 + digit for digit in range(10)}


@given(st.integers(0, 10**6), st.sampled_from(["d", ".2f", ".6E", ".6e"]), st.booleans())
def test_a_whole_number_reads_the_same_in_any_format(number, form, is_full_width):
    cell = format(number, form).translate(FULL_WIDTH if is_full_width else {})
    assert read_rows(f"a;b\n{cell};x\n".encode())[1] == [{"a": str(number), "b": "x"}]


@pytest.mark.parametrize("cell", ["0.5", "1e5", "007", "1.5E-01", "fp8_e4m3"])
def test_other_cells_keep_their_text(cell):
    assert read_rows(f"a,b\n{cell},x\n".encode())[1] == [{"a": cell, "b": "x"}]


def test_a_title_above_the_header_is_named():
    with pytest.raises(ValueError, match="The header is line 1; start a title"):
        read_rows(b"Kernels\n\na,b\n1,2\n")
