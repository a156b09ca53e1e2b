"""What counts as close enough, and what a case may say."""

import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from build_tools._selftest import tensors
from build_tools._selftest.judge import CheckFailedError, relative_error
from build_tools.cases import Case


def tensor(values):
    return torch.tensor(values, dtype=torch.float64)


@given(st.lists(st.floats(), max_size=8))
def test_anything_equals_itself(values):
    assert relative_error(tensor(values), tensor(values), 0) == 0


@given(st.floats(1e-200, 1e200), st.floats(0.001, 0.5))
def test_error_is_relative_at_any_scale(scale, off):
    expected = tensor([1, -2, 3]) * scale
    assert relative_error(expected * (1 + off), expected, 1) == pytest.approx(off)
    with pytest.raises(CheckFailedError, match="over the tolerance"):
        relative_error(expected * (1 + off), expected, off * 0.99)


@pytest.mark.parametrize(
    ("actual", "expected", "words"),
    [
        (tensor([math.nan]), tensor([1]), "not finite"),
        (tensor([math.inf]), tensor([-math.inf]), "not finite"),
        (tensor([1e-30]), tensor([0]), "relative error of inf"),
        (tensor([[1]]), tensor([1]), "has shape"),
        (torch.tensor([1]), tensor([1]), "has dtype"),
        (torch.tensor([1000]), torch.tensor([1001]), "differ"),
        (None, tensor([1]), "is a NoneType"),
        (tensor([0] + [1] * 9999), tensor([1] * 10000), "1 of 10000 elements that are far off"),
    ],
)
def test_mismatch(actual, expected, words):
    with pytest.raises(CheckFailedError, match=words):
        relative_error(actual, expected, 0.03)


def test_copies_keep_strides_offsets_and_sharing():
    base = torch.arange(24.0).view(4, 6)
    given = {"a": base[1:, ::2], "b": [base.T]}
    copy = tensors.copied(given, torch.device("cpu"))
    assert (copy["a"].stride(), copy["a"].storage_offset()) == ((6, 2), 6)
    assert tensors.share_storage(copy["a"], copy["b"][0])
    assert not tensors.share_storage(copy["a"], base)
    moved = tensors.with_one_shifted(given, "a")["a"]
    assert (moved.storage_offset(), moved.tolist()) == (7, given["a"].tolist())


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"waive": {"result": "hard"}}, "cannot waive 'result'"),
        ({"waive": {"graph": " "}}, "without a reason"),
        ({"tolerance": math.inf}, "finite numbers"),
        ({"operators": ["a", "b"]}, "needs a `call`"),
        ({"operators": []}, "names no operator"),
    ],
)
def test_a_case_cannot_skip_a_check_silently(changes, words):
    settings = {"name": "a", "operators": "a", "inputs": dict, "reference": int, "tolerance": 0}
    with pytest.raises(ValueError, match=words):
        Case(**settings | changes)
