"""The PEP 517 backend, for a recipe's folder and for an sdist made from one.

Config settings are `build`'s options, as in `pip install -C arch=90a ./kernels/NAME`.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from build_tools._commands.publish.requirements import tool_requirements
from build_tools._util.errors import KernelWheelsError

__all__ = [
    "build_sdist",
    "build_wheel",
    "get_requires_for_build_sdist",
    "get_requires_for_build_wheel",
]

Settings = Mapping[str, str | Sequence[str]] | None


def get_requires_for_build_wheel(config_settings: Settings = None) -> list[str]:
    return tool_requirements()


get_requires_for_build_sdist = get_requires_for_build_wheel


def build_wheel(
    wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None
) -> str:
    from build_tools._cli.hooks import wheel_here

    with _without_traceback():
        return wheel_here(Path(wheel_directory).resolve(), config_settings or {}).name


def build_sdist(sdist_directory: str, config_settings: Settings = None) -> str:
    from build_tools._cli.hooks import sdist_here

    with _without_traceback():
        return sdist_here(Path(sdist_directory).resolve(), config_settings or {}).name


@contextmanager
def _without_traceback() -> Iterator[None]:
    try:
        yield
    except KernelWheelsError as error:
        raise SystemExit(f"error: {error}") from None
