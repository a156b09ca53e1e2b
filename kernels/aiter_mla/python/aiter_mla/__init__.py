"""AITER's MLA attention for AMD Instinct GPUs. Nothing is compiled at the first call."""

from aiter_mla._C import UnsupportedShapeError
from aiter_mla.attention import mla_decode_fwd, mla_prefill_fwd
from aiter_mla.metadata import Metadata, get_mla_metadata
from aiter_mla.pages import expand_pages
from aiter_mla.shapes import find_kernel, supports

__all__ = [
    "Metadata",
    "UnsupportedShapeError",
    "expand_pages",
    "find_kernel",
    "get_mla_metadata",
    "mla_decode_fwd",
    "mla_prefill_fwd",
    "supports",
]
