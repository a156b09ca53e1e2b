from ._ops import scaled

__all__ = ["scaled"]
