"""Sparse decoding. Above 640 keys it splits them between multiprocessors and combines the parts."""

from collections.abc import Callable
from functools import partial
from typing import Any

from torch import Tensor

from build_tools.cases import Case

from ._attention import LOGIT_TOLERANCE, OUTPUT_TOLERANCE, attend, select_cached
from ._kv_cache import random_fp4_cache, random_fp8_cache
from ._sparse_inputs import decode_inputs

_WAIVED = {"unaligned": "the kernels load indices 8 bytes at a time; no address is checked"}


def reference(
    q: Tensor, sm_scale: float, attn_sink: Tensor | None, **caches: Any
) -> tuple[Tensor, Tensor]:
    out, _, lse = attend(q, select_cached(**caches), sm_scale, attn_sink)
    return out, lse.transpose(1, 2)


def _decode(**arguments: Any) -> tuple[Tensor, Tensor]:
    from flash_mla import cuda

    # The schedule is dropped: it depends on the GPU, and its padding is never initialised.
    out, lse, _, _ = cuda.sparse_decode_fwd(
        tile_scheduler_metadata=None, num_splits=None, **arguments
    )
    return out, lse


def _decode_with_earlier_schedule(q: Tensor, **arguments: Any) -> tuple[Tensor, Tensor]:
    from flash_mla import cuda

    # Use another query, so that leftover memory from this call cannot look like the next result.
    _, _, schedule, splits = cuda.sparse_decode_fwd(
        q=-q, tile_scheduler_metadata=None, num_splits=None, **arguments
    )
    out, lse, _, _ = cuda.sparse_decode_fwd(
        q=q, tile_scheduler_metadata=schedule, num_splits=splits, **arguments
    )
    return out, lse


def _inputs(batch_invariant: bool = False, **sizes: Any) -> dict[str, Any]:
    return {**decode_inputs(**sizes), "enable_batch_invariant": batch_invariant}


def _case(name: str, call: Callable[..., object] = _decode, **sizes: Any) -> Case:
    return Case(
        name=name,
        operators="sparse_decode_fwd",
        inputs=partial(_inputs, **sizes),
        reference=reference,
        tolerance=(OUTPUT_TOLERANCE, LOGIT_TOLERANCE),
        call=call,
        capabilities="10.*",
        waive=_WAIVED,
    )


CASES = [
    _case("sparse-decode-h64", tokens=(3, 2), heads=64, topk=192),
    _case(
        "sparse-decode-h64-split-fp4-sink-lengths",
        tokens=(4, 2),
        heads=64,
        topk=128,
        sink=True,
        lengths=[128, 0, 0, 70],
        extra_cache=random_fp4_cache,
        extra_topk=576,
        extra_lengths=[576, 0, 200, 513],
    ),
    _case(
        "sparse-decode-h128-batch-invariant-fp4-sink-lengths",
        batch_invariant=True,
        tokens=(3, 2),
        heads=128,
        topk=128,
        sink=True,
        lengths=[128, 0, 70],
        extra_cache=random_fp4_cache,
        extra_topk=576,
        extra_lengths=[576, 0, 200],
    ),
    _case(
        "sparse-decode-h128-split-extra-reused-schedule",
        _decode_with_earlier_schedule,
        tokens=(4, 1),
        heads=128,
        topk=576,
        extra_cache=random_fp8_cache,
        extra_topk=128,
    ),
]
