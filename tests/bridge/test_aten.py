"""The same C++, built against the bridge and against real ATen, must behave the same."""

import contextlib
import runpy

import pytest
import torch

from helpers import REPOSITORY
from helpers.differential import assert_same, case_names, observe
from helpers.generated_calls import SeesOperators


@pytest.mark.parametrize("name", case_names("TENSOR", "tensors.inc"))
def test_tensor_call(bridged, real, name):
    assert_same(bridged, real, "tensor_case", name)


@pytest.mark.parametrize("name", case_names("TEXT", "texts.inc"))
def test_query(bridged, real, name):
    assert_same(bridged, real, "text_case", name)


def test_a_kept_tensor_follows_a_resize_between_calls(bridged):
    kept, nothing = torch.zeros(6), torch.zeros(0)
    bridged.shape_of_last(kept)
    assert bridged.shape_of_last(nothing) == "[6] [1] "
    kept.resize_(2, 3)
    assert bridged.shape_of_last(nothing) == "[2, 3] [3, 1] "


@pytest.mark.parametrize("name", ["view", "reshape"])
def test_autograd_tracks_a_view(bridged, real, name):
    x = torch.ones(2, 4, requires_grad=True)
    ours, theirs = (module.tensor_case(name, x) for module in (bridged, real))
    assert ours._base is x
    assert ours.grad_fn.name() == theirs.grad_fn.name()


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
        "not_implemented_fails",
        "dispatch_floating",
        "size_out_of_range",
        "type_check_fails",
        "typed_pointer",
        "value_check_fails",
    ],
)
@pytest.mark.parametrize("route", [contextlib.nullcontext, SeesOperators])
def test_errors_have_the_same_type_and_message(bridged, real, name, route):
    errors = []
    for module in (bridged, real):
        with pytest.raises((RuntimeError, IndexError, ValueError, TypeError)) as raised, route():
            module.text_case(name, torch.ones(2, dtype=torch.int32))
        builtin = next(kind for kind in raised.type.__mro__ if kind.__module__ == "builtins")
        errors.append((builtin, str(raised.value).partition("\n")[0]))
    assert errors[0] == errors[1]


@pytest.mark.parametrize("name", ["switches", "alert"])
@pytest.mark.parametrize("warn_only", [False, True])
@pytest.mark.filterwarnings("ignore:probe does not have")
def test_global_settings_are_followed(bridged, real, name, warn_only):
    torch.use_deterministic_algorithms(True, warn_only=warn_only)
    try:
        ours, theirs = (observe(m, "text_case", name, torch.ones(1)) for m in (bridged, real))
    finally:
        torch.use_deterministic_algorithms(False)
    assert ours == theirs
    assert (ours == "raised") == (name == "alert" and not warn_only)


def test_the_table_of_what_is_covered_is_current():
    script = runpy.run_path(REPOSITORY / "scripts/write_bridge_table.py")
    page = (REPOSITORY / "docs/bridge.md").read_text()
    assert script["untested"]() == []
    assert "`packed_accessor32`" in page
    assert script["updated"](page) == page, "run scripts/write_bridge_table.py"
