from collections.abc import Callable, Mapping
from typing import Any

class UnsupportedShapeError(ValueError): ...

kernel_tables: Mapping[str, Any]
get_mla_metadata_v1: Callable[..., None]
mla_decode_stage1_asm_fwd: Callable[..., None]
mla_prefill_asm_fwd: Callable[..., None]
mla_reduce_v1: Callable[..., None]
