"""Reads any wheel or library and says what is wrong with it. It runs nothing from the file."""
