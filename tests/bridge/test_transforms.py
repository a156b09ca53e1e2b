"""What autograd, modes, torch.func and torch.compile do with a function, compared with pybind."""

import pytest
import torch
from torch.autograd import forward_ad
from torch.utils.checkpoint import checkpoint

from helpers.generated_calls import SeesFunctions, SeesOperators

pytestmark = pytest.mark.filterwarnings(
    "ignore:.*Dynamo does not know", "ignore:.*torch.jit.script", "ignore:Warning only once"
)


@pytest.fixture(autouse=True)
def forget_compiled_code():
    torch.compiler.reset()


def compiled(function, **options):
    return torch.compile(function, backend="aot_eager", **options)


def leaf():
    return torch.tensor([1.0, 2.0], requires_grad=True)


def backward(function):
    x = leaf()
    return torch.autograd.grad(function(x).sum(), x)[0]


def under(context):
    def gradient(function):
        with context():
            return backward(function)

    return gradient


def tangent(function):
    with forward_ad.dual_level(), SeesOperators():
        dual = forward_ad.make_dual(leaf().detach(), torch.ones(2))
        return forward_ad.unpack_dual(function(dual)).tangent


def summed(function):
    return lambda x: function(x).sum()


WAYS = {
    "eager": backward,
    "dispatch mode": under(SeesOperators),
    "function mode": under(SeesFunctions),
    "profiler": under(torch.autograd.profiler.profile),
    "forward": tangent,
    "grad": lambda f: torch.func.grad(summed(f))(leaf()),
    "jvp": lambda f: torch.func.jvp(f, (leaf().detach(),), (torch.ones(2),))[1],
    "hessian": lambda f: torch.func.hessian(summed(f))(leaf()),
    "vmap of grad": lambda f: torch.vmap(torch.func.grad(summed(f)))(torch.eye(2)),
    "grad of vmap": lambda f: torch.func.grad(summed(torch.vmap(f)))(torch.eye(2)),
    "backward through vmap": lambda f: backward(torch.vmap(f)),
    "checkpoint": lambda f: backward(
        lambda x: checkpoint(f, x, use_reentrant=False, early_stop=False)
    ),
}


@pytest.mark.parametrize("way", WAYS)
def test_gradient_of_aten_calls(bridged, real, way):
    ours, theirs = (WAYS[way](lambda x, m=m: m.aten_square(x) + x) for m in (bridged, real))
    assert torch.equal(ours, theirs)


def test_exception_of_a_hook_is_reported(bridged):
    with pytest.raises(RuntimeError, match="aten::mul failed"):
        backward(lambda x: checkpoint(bridged.aten_square, x, use_reentrant=False))


@pytest.mark.parametrize("transform", [torch.vmap, torch.func.functionalize])
def test_transform_of_a_mutating_operator_fails_with_its_name(bridged, transform):
    with pytest.raises(RuntimeError, match="aten_add_into"):
        transform(lambda x: bridged.aten_add_into(x, x) or x)(torch.ones(2, 2))


def test_gradient_through_torch_ops(bridged, real):
    ours = WAYS["dispatch mode"](torch.ops.kw_bridged_probe.aten_square)
    assert torch.equal(ours, backward(real.aten_square))


def test_mode_leaves_autocast_and_kept_weights_to_the_calls_inside(bridged, real):
    seen = []
    for module in (bridged, real):
        module.keep(weight := torch.ones(2, 2, requires_grad=True))
        with SeesOperators(), torch.autocast("cpu"):
            result = module.product_with_kept(torch.ones(2, 2))
        seen.append((result.dtype, torch.autograd.grad(result.sum(), weight)[0].tolist()))
    assert seen[0] == seen[1]


def test_compile_gives_the_gradient_of_a_function_without_a_fake(bridged, real):
    ours, theirs = (
        backward(compiled(lambda x, m=m: m.aten_square_without_fake(x) + x))
        for m in (bridged, real)
    )
    assert torch.equal(ours, theirs)


@pytest.mark.parametrize("name", ["aten_square", "aten_add_into"])
def test_compile_refuses_to_lose_a_gradient(bridged, name):
    def step(x):
        out = torch.zeros(2)
        return (
            bridged.aten_square(x)
            if name == "aten_square"
            else bridged.aten_add_into(out, x) or out
        )

    with pytest.raises(RuntimeError, match=rf"{name}\(\) makes ATen calls that autograd"):
        compiled(step)(leaf())
    with torch.no_grad():
        assert torch.equal(compiled(step, fullgraph=True)(leaf()), step(leaf()))


def test_compile_takes_a_kernel_whose_input_requires_grad(bridged, real):
    ours = backward(compiled(lambda x: bridged.raw_double(x * 3) * x, fullgraph=True))
    assert torch.equal(ours, backward(lambda x: real.raw_double(x * 3) * x))


def test_registered_formula_is_used(bridged):
    with torch.library._scoped_library("kw_bridged_probe", "FRAGMENT") as library:
        torch.library.register_autograd(bridged.raw_double, lambda _, grad: grad * 5, lib=library)
        assert backward(bridged.raw_double).tolist() == [5, 5]
        assert backward(compiled(bridged.raw_double, fullgraph=True)).tolist() == [5, 5]
    assert not bridged.raw_double(leaf()).requires_grad


@pytest.mark.parametrize("backend", ["aot_eager", pytest.param("inductor", marks=pytest.mark.full)])
def test_compile_keeps_a_call_that_has_no_result(bridged, backend):
    before = bridged.count()
    step = torch.compile(lambda x: bridged.count_slowly() or x + 1, backend=backend, fullgraph=True)
    for _ in range(3):
        step(torch.ones(2))
    assert bridged.count() == before + 3


def test_compile_sees_a_write_that_the_recipe_does_not_declare(bridged, real):
    def step(module, x):
        y = x + 1
        module.undeclared_write(y)
        return y * 2

    assert torch.equal(compiled(step)(bridged, torch.ones(2)), step(real, torch.ones(2)))
    torch.compiler.reset()
    with pytest.raises(Exception, match="undeclared_write"):
        compiled(step, fullgraph=True)(bridged, torch.ones(2))


@pytest.mark.parametrize("dynamic", [False, True])
def test_compile_picks_the_same_overload_as_pybind(bridged, real, dynamic):
    step = compiled(lambda x, n: bridged.scaled_by_kind(x, n), fullgraph=True, dynamic=dynamic)
    for n in (2, 2.5, True, 3):
        assert torch.equal(step(torch.ones(2), n), real.scaled_by_kind(torch.ones(2), n))


def test_compile_carries_odd_arguments_across_a_graph_break(bridged, real):
    def step(module, x):
        return x + 1, module.echo_size(2**64 - 1), module.echo_dtype(torch.int8).dtype

    assert compiled(step)(bridged, torch.ones(1))[1:] == step(real, torch.ones(1))[1:]


def test_fx_and_torchscript_still_record_the_operator(bridged):
    traced = torch.fx.symbolic_trace(lambda x: bridged.raw_double(x))
    scripted = torch.jit.CompilationUnit(
        "def f(x):\n  return torch.ops.kw_bridged_probe.raw_double(x)\n"
    ).f
    assert traced(torch.ones(1)).item() == scripted(torch.ones(1)).item() == 2
    assert torch.jit.script(scripted_call)(torch.ones(1)).item() == 2


def scripted_call(x):
    return torch.ops.kw_bridged_probe.raw_double(x)
