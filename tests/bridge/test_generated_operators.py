"""ATen's generated functions, against the same calls built with pybind11 and libtorch."""

import contextlib
import shutil
from pathlib import Path

import pytest
import torch

import build_tools

from helpers import aten_calls
from helpers.differential import SOURCES
from helpers.generated_calls import SeesOperators
from helpers.wheels import PROBES, Wheel

pytestmark = pytest.mark.filterwarnings("ignore")
CALLS = 30


def _compare_all(bridged, real, text):
    names = aten_calls.call_names(text)
    returning = [name for name in names if aten_calls.compare_calls(bridged, real, name, CALLS)]
    print(f"{len(returning)} of {len(names)} functions returned for some arguments")
    assert len(returning) > 0.75 * len(names), "too many calls compare only errors"


def test_a_sample_with_every_type(bridged, real, capfd):
    _compare_all(bridged, real, (SOURCES / "operators.inc").read_text())
    capfd.readouterr()  # torch's shim prints each failure


@pytest.mark.full
def test_every_function_that_checks_its_arguments(with_real_torch, tmp_path, capfd):
    """Of the installed torch, so its headers are also the bridge's."""
    text = aten_calls.calls_text(aten_calls.callable_functions(Path(torch.__path__[0], "include")))
    workspace = shutil.copytree(PROBES, tmp_path / "forks")
    (workspace / "probe/operators.inc").write_text(text)
    recipe = build_tools.load_recipe("all_operators", workspace)
    built = build_tools.build(recipe, build_tools.Options(toolchain="system"))
    real = with_real_torch(workspace / "probe/all_operators.cpp")
    _compare_all(Wheel(built.wheel).module("bridged_all_operators"), real, text)
    print(capfd.readouterr().out)


@pytest.mark.parametrize("route", [contextlib.nullcontext, SeesOperators])
def test_a_generator_argument_is_advanced(bridged, real, route):
    drawn = []
    for module in (bridged, real):
        torch.manual_seed(1)
        generator = torch.Generator().manual_seed(2)
        with route():
            values = [module.random(given) for given in (generator, None, generator)]
        values += [torch.rand(1, generator=generator), torch.rand(1)]
        drawn.append(torch.cat(values).tolist())
        with pytest.raises(TypeError):
            module.random(3)
    assert drawn[0] == drawn[1]
    assert "Generator? " in str(bridged.random._schema)


def test_a_call_with_a_scalar_keeps_its_error_and_ignores_function_modes(bridged, real):
    errors = []
    for module in (bridged, real):
        with pytest.raises(RuntimeError) as raised:
            module.tensor_case("with_alpha", torch.ones(2, dtype=torch.bool))
        errors.append((raised.type, str(raised.value).partition("\n")[0]))
        with torch.device("meta"):
            assert module.tensor_case("range_of_floats", torch.ones(1, device="cpu")).is_cpu
    assert errors[0] == errors[1]


def test_a_thread_without_the_gil_gets_an_error_and_no_deadlock(bridged, real):
    x = torch.arange(4.0)
    assert bridged.clamp_in_a_thread(x, True) == real.clamp_in_a_thread(x, True) == "5 "
    assert "aten::clamp_max goes through Python" in bridged.clamp_in_a_thread(x, False)


def test_a_tensor_prints_as_in_python(bridged):
    assert bridged.printed(torch.arange(3)) == f"{torch.arange(3)} "


def test_symbolic_sizes_compile(bridged, real):
    ours, theirs = (getattr(torch.ops, name).repeated for name in ("bridged_probe", "real_probe"))
    compiled = torch.compile(
        lambda x: ours(x, x.size(0), [1]) + 1, dynamic=True, backend="aot_eager"
    )
    for x in (torch.ones(3), torch.ones(4)):
        assert torch.equal(compiled(x), theirs(x, len(x), [1]) + 1)


def test_the_record_lists_what_the_library_calls(bridged):
    names = {schema.partition("(")[0] for schema in bridged.__kernel_wheels__["aten_operators"]}
    assert {"aten::addmm_", "aten::transpose.int"} <= names
    assert "aten::conv2d" not in names


_OTHER_TORCH = """import torch
find = torch._C._get_schema
def get_schema(name, overload):
    schema = find(name, overload)
    if name == "aten::flip":
        raise RuntimeError("no such operator")
    if name == "aten::cumsum":
        return torch._C.parse_schema("aten::cumsum(Tensor self, int dim) -> Tensor")
    return schema
torch._C._get_schema = get_schema
import bridged_probe
try:
    print(bridged_probe.tensor_case({case!r}, torch.ones(2, 2)).tolist())
except NotImplementedError as error:
    print(error)"""


def test_an_operator_that_the_running_torch_lacks_fails_by_name(probe_wheel):
    """The changed lookup stands in for another torch, so this tests only our side."""
    said = probe_wheel.python(_OTHER_TORCH.format(case="comparisons"))
    assert said == f"this wheel calls aten::flip, which torch {torch.__version__} lacks"


def test_an_operator_with_another_schema_gets_its_arguments_by_name(probe_wheel, real):
    expected = real.tensor_case("arange", torch.ones(2, 2)).tolist()
    assert probe_wheel.python(_OTHER_TORCH.format(case="arange")) == str(expected)
