"""The hopper_fp8 recipe without a GPU: its plan, its references and its wheel. No kernel runs."""

import math

import pytest
import torch
from torch.nn.attention.bias import causal_lower_right
from torch.nn.functional import scaled_dot_product_attention

import build_tools

from helpers import REPOSITORY
from helpers.smoke import cases_of, smoke_module
from helpers.workspace import run_cli

decode = smoke_module("hopper_fp8", "_decode")


@pytest.fixture(scope="module")
def recipe():
    return build_tools.load_recipe("hopper_fp8", REPOSITORY)


def test_plan_matches_the_lock(recipe):
    plan, lock = build_tools.plan(recipe), build_tools.load_lock(recipe)
    assert [target.name for target in plan.archs] == ["sm_90a"]
    assert tuple(sorted(unit.source for unit in plan.units)) == lock.units


def test_every_operator_has_a_case(recipe):
    schemas = build_tools.load_lock(recipe).operators["default"]
    covered = {name for case in cases_of("hopper_fp8") for name in case.operator_names}
    assert covered == {schema.partition("::")[2].partition("(")[0] for schema in schemas}


@pytest.mark.parametrize("causal", [True, False])
def test_decode_reference_agrees_with_torch_s_attention(causal):
    torch.manual_seed(0)
    given = decode.decode_inputs([130, 64, 3], heads=8, tokens=3, causal=causal)
    outputs, lse = decode.attention(**given)
    for index, length in enumerate(given["seqlens_k"].tolist()):
        slots = [(given["block_table"][index, n // 64], n % 64) for n in range(length)]
        keys = torch.stack([given["kcache"][page, row, 0].float() for page, row in slots]) * 1.9
        queries = given["q"][index].float().transpose(0, 1) * 0.37
        each = keys.expand(8, -1, -1)
        mask = causal_lower_right(3, length) if causal else None
        expected = scaled_dot_product_attention(queries, each, each[..., :512], mask)
        torch.testing.assert_close(outputs[index], expected.transpose(0, 1), atol=1e-4, rtol=1e-4)
        last_token = (queries[:, -1] @ keys.T / 24).exp().sum(-1).log()
        torch.testing.assert_close(lse[index, :, -1], last_token)


def test_decode_reference_gives_a_row_without_keys_zero_and_infinity():
    outputs, lse = decode.attention(**decode.decode_inputs([0, 1], heads=8, tokens=2))
    assert [bool(token.any()) for output in outputs for token in output] == [0, 0, 0, 1]
    assert (lse[:, 0] == math.inf).tolist() == [[True, True], [True, False]]


@pytest.mark.full
def test_wheel(wheel_of):
    wheel = wheel_of("hopper_fp8", "kw_hopper_fp8")
    assert wheel.machine_code == {"sm_90a"}
    assert wheel.unstable_imports == []
    assert all(operator["has_fake"] for operator in wheel.record["operators"])
    assert run_cli("smoke", wheel.path).code == (0 if torch.cuda.is_available() else 3)
