"""What programs may rely on in a release, and whether another version still offers it.

Each module has `describe`, which reads the `build_tools` that is importable, and `breaks`, which
lists what one description promises and another lacks.
"""
