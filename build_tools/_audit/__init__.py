"""Reads any wheel or library and says what is wrong with it. Nothing in it is run."""
