"""Arch spellings, and which code runs on which device."""
