"""What every step of `add` shares: the options, the simulated machine and the notes."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from build_tools._backends import backend_named, device_backends
from build_tools._backends.parse import parse_targets
from build_tools._backends.protocol import Forks
from build_tools._backends.target import Target
from build_tools._build.compile.jobs import requested_jobs
from build_tools._commands.add.options import AddOptions
from build_tools._commands.options import Options
from build_tools._recipe import values
from build_tools._toolchains.model import versions
from build_tools._util import Cache, InputError

_SWITCH = re.compile(r"\w{1,12}([.,;+ ]\w{1,12})*")
_SECRET_NAME = re.compile(r"(?i)token|secret|passw|credential|auth|(^|_)key($|_)")


@dataclass(frozen=True)
class AddContext:
    choices: AddOptions
    cache: Cache
    # The fork's build scripts are told that the machine has these three.
    cuda: str
    torch: str  # a release, X.Y.Z
    archs: tuple[Target, ...]  # those that the user asked for
    notes: list[str] = field(default_factory=list)  # for the report
    options: Options = field(default_factory=Options)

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


def _validated(choices: AddOptions) -> AddOptions:
    simulated = (name for name, backend in device_backends().items() if backend.forks.usual_archs)
    values.option("--backend", choices.backend, values.one_of(*simulated, "cpu"))
    values.option("--abi", choices.abi, values.one_of("auto", "stable", "libtorch"))
    for variable, value in choices.env.items():
        values.option("--env", variable, values.identifier)
        values.option("--env", value, values.shaped(r"[^\0]*", "text"))
    requested_jobs(choices.jobs, {})
    return replace(
        choices,
        torch=choices.torch and values.option("--torch", choices.torch, values.torch_version),
        module=[values.option("--module", module, values.module_name) for module in choices.module],
    )


def context_for(choices: AddOptions, options: Options, cache: Cache) -> AddContext:
    choices = _validated(choices)
    cuda = values.option("--cuda", options.cuda or versions()["default_cuda"], values.minor_version)
    release = ".".join([*(choices.torch or values.OLDEST_TORCH).split("."), "0"][:3])
    try:
        archs = parse_targets(options.arch or "", choices.backend)
    except InputError as error:
        raise InputError(f"--arch: {error}") from error
    return AddContext(choices, cache, cuda, release, archs, options=options)


def without_secrets(variables: Mapping[str, str]) -> dict[str, str]:
    """Short switches only, since a recipe is committed and ships in the wheel."""
    switches = ((name, text) for name, text in variables.items() if _SWITCH.fullmatch(text))
    return {name: text for name, text in switches if not _SECRET_NAME.search(name)}
