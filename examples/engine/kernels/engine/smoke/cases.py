"""One case for each source, and one that joins two of them."""

import importlib

import torch
from torch import Tensor
from torch.nn import functional

from build_tools.cases import Case

TOKENS = (96, 8, 152)  # of each expert
NO_ALIGNMENT_CHECK = {"unaligned": "the fork checks no alignment"}


def silu_and_mul(x: Tensor) -> Tensor:
    gate, values = x.float().chunk(2, dim=1)
    return functional.silu(gate) * values


def conv(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    width, channels = weight.size(1), weight.size(0)
    padded = functional.pad(x.float(), (width - 1, 0))
    return functional.silu(functional.conv1d(padded, weight[:, None], bias, groups=channels))


def call_conv(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    out = torch.empty_like(x)
    torch.ops.engine.causal_conv1d_fwd(x, weight, bias, None, None, out, None, True)
    return out


def expert_mlp(x: Tensor, gate_up: Tensor, down: Tensor) -> Tensor:
    experts = zip(torch.split(x.float(), list(TOKENS)), gate_up.float(), down.float(), strict=True)
    return torch.cat([silu_and_mul(rows @ first) @ second for rows, first, second in experts])


def call_expert_mlp(x: Tensor, gate_up: Tensor, down: Tensor) -> Tensor:
    out: Tensor = engine_kernels.expert_mlp(x, gate_up, down, torch.tensor(TOKENS, device="cpu"))
    return out


engine_kernels = importlib.import_module("engine_kernels")

CASES = [
    Case(
        name="silu_and_mul",
        operators="silu_and_mul",
        inputs=lambda: {"x": torch.randn(33, 2 * 1000, dtype=torch.bfloat16)},
        reference=silu_and_mul,
        tolerance=4e-3,
    ),
    Case(
        name="causal_conv1d",
        operators="causal_conv1d_fwd",
        inputs=lambda: {
            "x": torch.randn(2, 64, 512, dtype=torch.bfloat16),
            "weight": torch.randn(64, 4),
            "bias": torch.randn(64),
        },
        call=call_conv,
        reference=conv,
        tolerance=4e-3,
        waive=NO_ALIGNMENT_CHECK,
    ),
    Case(
        name="expert_mlp",
        operators=("gmm", "silu_and_mul"),
        inputs=lambda: {
            "x": torch.randn(sum(TOKENS), 128, dtype=torch.bfloat16),
            "gate_up": torch.randn(len(TOKENS), 128, 512, dtype=torch.bfloat16) / 8,
            "down": torch.randn(len(TOKENS), 256, 128, dtype=torch.bfloat16) / 8,
        },
        call=call_expert_mlp,
        reference=expert_mlp,
        tolerance=1e-2,
        waive=NO_ALIGNMENT_CHECK,
    ),
]
