"""One case for each kernel mode. The tolerances are estimates: no case has run on an AMD GPU."""

import functools
from typing import Any

import torch
from torch import Tensor

from build_tools.cases import Case

from ._paged import VALUE_WIDTH, attention, paged_inputs

_KEYS = [3000, 70, 900, 257]
# Cut at a multiple of 16, these leave under 4 keys. The last is the shortest for 4 query tokens.
_SHORT_TAILS = [33, 17, 50, 19, 257, 4]
_STAGE1 = "mla_decode_stage1_asm_fwd"
_FP8 = {"gfx942": torch.float8_e4m3fnuz, "gfx950": torch.float8_e4m3fn}


def _run(mode: str, q: Tensor, **given: Any) -> Tensor:
    import aiter_mla

    o = q.new_empty((*q.shape[:2], VALUE_WIDTH), dtype=torch.bfloat16)
    if mode == "prefill":
        return aiter_mla.mla_prefill_fwd(q, o=o, **given)
    if mode == "persistent":
        starts = given["qo_indptr"], given["kv_indptr"]
        given["metadata"] = aiter_mla.get_mla_metadata(*starts, q.shape[1], given["max_seqlen_q"])
    return aiter_mla.mla_decode_fwd(q, o=o, **given)


def _case(
    mode: str, heads: int, tokens: int, fp8_on: str | None = None, short_tails: bool = False
) -> Case:
    operators = {
        "persistent": ("get_mla_metadata_v1", _STAGE1, "mla_reduce_v1"),
        "split": ("mla_prefill_asm_fwd",) if heads == 128 and tokens > 1 else (_STAGE1,),
        "prefill": ("mla_prefill_asm_fwd",),
    }
    dtype = _FP8[fp8_on] if fp8_on else torch.bfloat16
    keys = _SHORT_TAILS if short_tails else _KEYS
    name = f"{mode}_{heads}_heads_{tokens}_tokens" + ("_short_tails" if short_tails else "")
    return Case(
        name=name + (f"_fp8_{fp8_on}" if fp8_on else ""),
        operators=operators[mode],
        inputs=functools.partial(paged_inputs, [tokens] * len(keys), keys, heads, dtype),
        reference=attention,
        tolerance=0.05 if fp8_on else 0.02,
        call=functools.partial(_run, mode),
        capabilities=fp8_on or "*",
    )


CASES = [
    _case("persistent", 16, 1),
    _case("persistent", 16, 4),
    _case("persistent", 64, 1),
    _case("split", 16, 1),
    _case("split", 16, 4, short_tails=True),
    _case("split", 128, 1),
    _case("split", 128, 2),
    _case("prefill", 16, 70),
    _case("prefill", 128, 33),
    *(
        _case(mode, heads, tokens, arch)
        for arch in _FP8
        for mode, heads, tokens in (("persistent", 16, 2), ("persistent", 128, 1), ("split", 16, 1))
    ),
    *(
        _case("persistent", heads, 4, arch, short_tails=True)
        for arch in _FP8
        for heads in (16, 128)
    ),
]
