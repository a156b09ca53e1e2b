"""FP8 MLA decode and FP8 batched matmul for NVIDIA Hopper."""

from hopper_fp8._C import bmm_fp8
from hopper_fp8.decode import (
    FlashMLASchedMeta,
    flash_mla_with_kvcache,
    get_mla_decoding_metadata,
    get_mla_metadata,
)

__all__ = [
    "FlashMLASchedMeta",
    "bmm_fp8",
    "flash_mla_with_kvcache",
    "get_mla_decoding_metadata",
    "get_mla_metadata",
]
