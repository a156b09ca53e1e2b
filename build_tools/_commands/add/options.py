"""The options of `add`."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class AddOptions:
    """Each field is the command-line option of the same name."""

    git: str | None = None
    pin: str | None = None
    submodule: bool = False
    pypi: str | None = None
    path: str | os.PathLike[str] | None = None
    exclude: Sequence[str] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    module: Sequence[str] = ()
    compile_commands: str | os.PathLike[str] | None = None
    backend: str = "cuda"
    abi: Literal["auto", "stable", "libtorch"] = "auto"
    torch: str | None = None
    dry_run: bool = False
    no_check: bool = False
    jobs: int | None = None
