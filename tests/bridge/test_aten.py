"""The same C++, built against the bridge and against real ATen, must behave the same."""

import re

import pytest
import torch

from helpers import REPOSITORY
from helpers.differential import SOURCES, assert_same, case_names

HEADERS = REPOSITORY / "build_tools/bridge/include/kernel_wheels"


@pytest.mark.parametrize("name", case_names("TENSOR", "tensors.inc"))
def test_tensor_call(bridged, real, name):
    assert_same(bridged, real, "tensor_case", name)


@pytest.mark.parametrize("name", case_names("TEXT", "texts.inc"))
def test_query(bridged, real, name):
    assert_same(bridged, real, "text_case", name)


def test_default_dtype_is_followed(bridged, real):
    torch.set_default_dtype(torch.float64)
    try:
        assert_same(bridged, real, "tensor_case", "empty_default")
        assert_same(bridged, real, "tensor_case", "full_infers_float")
        assert_same(bridged, real, "text_case", "default_options")
    finally:
        torch.set_default_dtype(torch.float32)


@pytest.mark.parametrize(
    "name",
    [
        "error",
        "foreign_exception",
        "index_check_fails",
        "size_out_of_range",
        "typed_pointer",
        "value_check_fails",
    ],
)
def test_errors_have_the_same_type_and_message(bridged, real, name):
    errors = []
    for module in (bridged, real):
        with pytest.raises((RuntimeError, IndexError, ValueError)) as raised:
            module.text_case(name, torch.ones(2, dtype=torch.int32))
        errors.append((raised.type, str(raised.value).partition("\n")[0]))
    assert errors[0] == errors[1]


@pytest.mark.parametrize("header", ["tensor.h", "factories.h", "parallel.h", "cuda.h"])
def test_every_bridged_function_has_a_case(header):
    code = re.sub(r"//[^\n]*|(?s:\n private:.*?\n};)", "", (HEADERS / header).read_text())
    declared = set(
        re.findall(r"^ {0,2}(?:\[\[\w+\]\] )?\w[\w:<>, ]*[*&]? ([a-z]\w*)\(", code, re.MULTILINE)
    )
    probes = "".join(path.read_text() for path in SOURCES.iterdir())
    internal = {"shim_handle", "check_cuda", "cudaStream_t"}
    assert declared
    assert [name for name in declared - internal if not re.search(rf"\b{name}[(<]", probes)] == []
