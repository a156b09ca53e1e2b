"""Errors, files, processes, git, the cache and progress: what every layer uses."""

# Most modules need several of these. Files, git and processes are imported from their own modules.
from build_tools._util.cache import Cache
from build_tools._util.credentials import redact
from build_tools._util.errors import (
    BuildError,
    FetchError,
    InputError,
    KernelWheelsError,
    LockDriftError,
    PatchError,
    ToolchainError,
)
from build_tools._util.reporter import Reporter, log
from build_tools._util.text import counted, first_lines, listing, suggest
