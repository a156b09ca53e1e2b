"""The engine's kernels. Importing this defines all of `torch.ops.engine`."""

import importlib

import torch

for _module in ("engine_kernels._C", "causal_conv1d_cuda", "grouped_gemm_backend"):
    importlib.import_module(_module)


def expert_mlp(
    x: torch.Tensor, gate_up: torch.Tensor, down: torch.Tensor, tokens: torch.Tensor
) -> torch.Tensor:
    """`x` has each expert's tokens together, and `tokens`, on the CPU, has their counts."""
    hidden, out = x.new_empty(len(x), gate_up.size(2)), x.new_empty(len(x), down.size(2))
    torch.ops.engine.gmm(x, gate_up, hidden, tokens, False, False)
    torch.ops.engine.gmm(torch.ops.engine.silu_and_mul(hidden), down, out, tokens, False, False)
    return out
