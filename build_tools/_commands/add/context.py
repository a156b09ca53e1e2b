"""What every step of `add` shares: the options, the simulated machine and the notes."""

from dataclasses import dataclass, field

from build_tools._backends import backend_named
from build_tools._backends.protocol import Forks
from build_tools._backends.target import Target
from build_tools._commands.add.options import AddOptions
from build_tools._util import Cache


@dataclass(frozen=True)
class AddContext:
    choices: AddOptions
    cache: Cache
    # The fork's build scripts are told that the machine has these three.
    cuda: str
    torch: str  # a release, X.Y.Z
    archs: tuple[Target, ...]  # those that the user asked for
    notes: list[str] = field(default_factory=list)  # for the report

    @property
    def device_backend(self) -> str:
        """For the device units of a fork that compiles some even on a machine without a GPU."""
        return "cuda" if self.choices.backend == "cpu" else self.choices.backend

    @property
    def forks(self) -> Forks:
        return backend_named(self.choices.backend).forks

    @property
    def arch_names(self) -> tuple[str, ...]:
        return tuple(map(str, self.archs)) or backend_named(self.device_backend).forks.usual_archs

    @property
    def variables(self) -> dict[str, str]:
        archs = self.forks.arch_variables(self.archs) if self.archs else {}
        return {"KERNEL_WHEELS_CUDA": self.cuda, **archs, **self.choices.env}
