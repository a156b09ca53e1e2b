"""Sparse flash attention for Ascend NPUs. Import it before the first use of an NPU."""

from npu_sfa._C import sparse_flash_attention

__all__ = ["sparse_flash_attention"]
