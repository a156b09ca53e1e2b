"""Replaces the fork's extension module. kernel-wheels copies this package into each wheel."""

from ._loader import populate as _populate

_populate(globals())
