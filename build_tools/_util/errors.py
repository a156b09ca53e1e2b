"""One exception per kind of failure. Each message names the cause and the way out."""

from pathlib import Path

from build_tools._util.redact import redact


class KernelWheelsError(Exception):
    """Base of every failure that the toolkit foresees."""

    exit_code = 1

    def __init__(self, message: str) -> None:
        super().__init__(redact(message))


class InputError(KernelWheelsError):
    """A recipe, lock, patch, option or source tree is not acceptable."""

    exit_code = 2


class FetchError(KernelWheelsError):
    """A pinned source could not be obtained whole."""


class PatchError(KernelWheelsError):
    """A patch conflicts, or its target is gone."""


class LockDriftError(KernelWheelsError):
    """A locked build would differ from its lock."""


class BuildError(KernelWheelsError):
    """Compiling, linking or checking the library failed."""

    def __init__(self, message: str, log: Path | None = None) -> None:
        super().__init__(f"{message}\nFull log: {log}" if log else message)
        self.log = log


class ToolchainError(KernelWheelsError):
    """A tool is missing or unusable, so nothing was proved."""

    exit_code = 3
