"""Sparse prefill: one case for each of its three kernels."""

from functools import partial
from typing import Any

from torch import Tensor

from build_tools.cases import Case

from ._attention import LOGIT_TOLERANCE, OUTPUT_TOLERANCE, attend, select
from ._sparse_inputs import prefill_inputs

_WAIVED = {"unaligned": "the kernels load indices 32 bytes at a time; no address is checked"}


def reference(
    q: Tensor,
    kv: Tensor,
    indices: Tensor,
    sm_scale: float,
    attn_sink: Tensor | None,
    topk_length: Tensor | None,
    **_: object,
) -> list[Tensor]:
    return list(attend(q, select(kv[:, 0], indices[:, 0], topk_length), sm_scale, attn_sink))


def _case(name: str, **sizes: Any) -> Case:
    return Case(
        name=name,
        operators="sparse_prefill_fwd",
        inputs=partial(prefill_inputs, **sizes),
        reference=reference,
        tolerance=(OUTPUT_TOLERANCE, LOGIT_TOLERANCE, LOGIT_TOLERANCE),
        capabilities="10.*",
        waive=_WAIVED,
    )


CASES = [
    _case(
        "sparse-prefill-h64-sink-lengths",
        tokens=6,
        heads=64,
        topk=320,
        sink=True,
        lengths=[320, 0, 37, 64, 129, 300],
    ),
    _case("sparse-prefill-h128", tokens=7, heads=128, topk=192),
    # With 128 heads, another kernel takes over above 1280 keys.
    _case(
        "sparse-prefill-h128-long-sink-lengths",
        tokens=4,
        heads=128,
        topk=1408,
        sink=True,
        lengths=[1408, 0, 129, 1300],
    ),
]
