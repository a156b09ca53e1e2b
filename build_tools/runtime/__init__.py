"""Stands where the fork's extension module stood. Copied into each wheel by kernel-wheels."""

from ._loader import populate as _populate

_populate(globals())
