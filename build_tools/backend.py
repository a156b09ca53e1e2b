"""The PEP 517 backend, for a recipe's folder and for an sdist made from one.

Config settings are `build`'s options, or `develop`'s with `-e`, as in
 `pip install -C arch=90a ./kernels/NAME`.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path

from build_tools._commands.publish.requirements import tool_requirements

__all__ = [
    "build_editable",
    "build_sdist",
    "build_wheel",
    "get_requires_for_build_editable",
    "get_requires_for_build_sdist",
    "get_requires_for_build_wheel",
]

Settings = Mapping[str, str | Sequence[str]] | None


def get_requires_for_build_wheel(config_settings: Settings = None) -> list[str]:
    return tool_requirements()


get_requires_for_build_editable = get_requires_for_build_sdist = get_requires_for_build_wheel


def build_wheel(
    wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None
) -> str:
    from build_tools._cli import hooks  # late, since it needs the requirements above

    return hooks.run(hooks.wheel_here, Path(wheel_directory), config_settings or {})


def build_editable(
    wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None
) -> str:
    from build_tools._cli import hooks

    return hooks.run(hooks.editable_here, Path(wheel_directory), config_settings or {})


def build_sdist(sdist_directory: str, config_settings: Settings = None) -> str:
    from build_tools._cli import hooks

    return hooks.run(hooks.sdist_here, Path(sdist_directory), config_settings or {})
