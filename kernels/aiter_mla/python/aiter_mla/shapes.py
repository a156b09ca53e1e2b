"""Which shapes have a kernel. The wheel's kernel table decides."""

from typing import Any

import torch

from aiter_mla import _C

_FP8_OF = {"gfx942": torch.float8_e4m3fnuz}  # later GPUs have the standard e4m3
# The table's qSeqLen: these take up to that many query tokens, and the others any number.
_BOUNDED, _UNBOUNDED = (1, 2, 4), (8, 0)
KERNEL_HEADS = 16


def kernel_heads(heads: int, max_seqlen_q: int, persistent: bool) -> int:
    """AITER's metadata turns one token of 32 to 112 heads into several tokens of 16."""
    folds = persistent and max_seqlen_q == 1 and heads % KERNEL_HEADS == 0 and 0 < heads < 128
    return KERNEL_HEADS if folds else heads


def decode_lacks_mask(q_dtype: torch.dtype, heads: int, max_seqlen_q: int) -> bool:
    """That decode kernel lets a token see the later ones, so the prefill kernel takes its place."""
    return q_dtype == torch.bfloat16 and heads == 128 and max_seqlen_q > 1


def find_kernel(
    arch: str,
    q_dtype: torch.dtype,
    kv_dtype: torch.dtype,
    heads: int,
    max_seqlen_q: int = 1,
    *,
    persistent: bool = True,
    prefill: bool = False,
) -> Any:
    """The kernel's `symbol`, `path` and `shape`, or an error that lists the nearest shapes."""
    table, persistent = _C.kernel_tables["mla"], persistent and not prefill
    prefill = prefill or (not persistent and decode_lacks_mask(q_dtype, heads, max_seqlen_q))
    names = {
        torch.bfloat16: "bf16",
        _FP8_OF.get(arch.partition(":")[0], torch.float8_e4m3fn): "fp8",
    }
    shape = {
        "qType": names.get(q_dtype, q_dtype),
        "kvType": names.get(kv_dtype, kv_dtype),
        "Gqa": kernel_heads(heads, max_seqlen_q, persistent),
        "ps": persistent,
        "qSeqLen": (*(most for most in _BOUNDED if most >= max_seqlen_q), *_UNBOUNDED),
        "prefill": prefill,
    }
    # Later tables list a second kernel for each shape, which also writes the LSE.
    plain = {"lse": 0} if any("lse" in kernel.shape for kernel in table.kernels(arch)) else {}
    return table.find(arch, **shape, **plain)


def supports(*arguments: Any, **options: Any) -> bool:
    """Whether `find_kernel` would find one."""
    try:
        find_kernel(*arguments, **options)
    except _C.UnsupportedShapeError:
        return False
    return True
