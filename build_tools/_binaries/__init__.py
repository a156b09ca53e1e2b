"""Reads ELF files: sections, segments, symbols and manylinux policies. Nothing is run."""
