"""What a caller may choose for `plan` and `build`."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from build_tools._util import Cache, Reporter
from build_tools._util.cache import cache_root


@dataclass(frozen=True, kw_only=True)
class Options:
    """Each field is the command-line option of the same name."""

    arch: str | None = None
    cuda: str | None = None
    policy: Literal["native", "family"] | None = None
    features: Mapping[str, bool] = field(default_factory=dict)
    toolchain: Literal["auto", "provisioned", "system"] = "auto"
    label: Literal["auto", "always", "never"] = "auto"
    offline: bool = False
    reuse: Literal["wheels", "objects", "none"] = "wheels"
    cache: str | os.PathLike[str] | None = None
    platform: Literal["x86_64", "aarch64"] | None = None

    def open_cache(self, reporter: Reporter) -> Cache:
        return Cache(cache_root(self.cache), self.offline, reporter)
