"""What a recipe's smoke cases import. A wheel's self-test brings its own copy under this name."""

from build_tools._selftest.case import Case

__all__ = ["Case"]
