"""One exception per kind of failure. Each message says what happened and what to do next."""

from pathlib import Path

from build_tools._util.credentials import redact


class KernelWheelsError(Exception):
    """The base class of every error that kernel-wheels raises on purpose."""

    exit_code = 1

    def __init__(self, message: str) -> None:
        super().__init__(redact(message))


class InputError(KernelWheelsError):
    """A recipe, lock, patch, option or source tree is not valid."""

    exit_code = 2


class FetchError(KernelWheelsError):
    """A pinned source could not be downloaded."""


class PatchError(KernelWheelsError):
    """A patch conflicts, or the file that it changes no longer exists."""


class LockDriftError(KernelWheelsError):
    """A locked build would differ from its lock."""


class BuildError(KernelWheelsError):
    """Compiling, linking or checking the library failed."""

    def __init__(self, message: str, log: Path | None = None) -> None:
        super().__init__(f"{message}\nFull log: {log}" if log else message)
        self.log = log


class ToolchainError(KernelWheelsError):
    """A tool is missing or unusable, so nothing was built or checked."""

    exit_code = 3
