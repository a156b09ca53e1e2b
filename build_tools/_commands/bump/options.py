"""The options of `bump`."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True, kw_only=True)
class BumpOptions:
    """Each field is the command-line option of the same name."""

    git: str | None = None
    wheel_version: str | None = None
    dry_run: bool = False
    verify: bool = False
    commit: bool = False
    allow_downgrade: bool = False
    allow_unrelated: bool = False
    jobs: int | None = None
    read_build: bool = False
    env: Mapping[str, str] = field(default_factory=dict)
    force: bool = False
