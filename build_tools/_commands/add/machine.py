"""The simulated machine on which a fork's build scripts appear to run."""

from collections.abc import Mapping
from dataclasses import dataclass

from build_tools._backends import backend_named
from build_tools._backends.protocol import Forks
from build_tools._backends.target import Target


@dataclass(frozen=True)
class Machine:
    backend: str
    cuda: str
    torch: str  # a release, X.Y.Z
    archs: tuple[Target, ...]  # those that the user asked for
    env: Mapping[str, str]

    @property
    def device_backend(self) -> str:
        """For the device units of a fork that compiles some even on a machine without a GPU."""
        return "cuda" if self.backend == "cpu" else self.backend

    @property
    def forks(self) -> Forks:
        return backend_named(self.backend).forks

    @property
    def arch_names(self) -> tuple[str, ...]:
        return tuple(map(str, self.archs)) or backend_named(self.device_backend).forks.usual_archs

    @property
    def variables(self) -> dict[str, str]:
        archs = self.forks.arch_variables(self.archs) if self.archs else {}
        return {"KERNEL_WHEELS_CUDA": self.cuda, **archs, **self.env}
