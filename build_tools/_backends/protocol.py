"""What a backend provides. The defaults suit a backend that compiles with a gcc-like driver."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from build_tools._backends.step import FIXED_TIME, Command, Step, gcc_step
from build_tools._backends.target import Device, Target, TargetSelection, processor
from build_tools._binaries.elf import Span
from build_tools._binaries.kernels import Expansion, Image
from build_tools._binaries.linkage import Linkage
from build_tools._recipe.model import Recipe, ToolchainSettings
from build_tools._sources.tree import Tree
from build_tools._toolchains.model import Compilers, Toolchain
from build_tools._util import Cache, InputError, Reporter
from build_tools._util.files import File


class Targets:
    """How archs are spelt and chosen, and which devices run them."""

    variables: tuple[str, ...] = ()  # environment variables that list archs, in order of priority
    prefixes: tuple[str, ...] = ()  # how canonical names begin
    resembles = ""  # a pattern for the start of a name that was meant for this vendor
    products: Mapping[str, str] = {}  # a pattern for product names, by arch
    brands: tuple[str, ...] = ()  # words of a product name that do not change the arch
    processors: Mapping[str, str] = {}  # the products that have each processor

    def parse(self, token: str) -> tuple[Target, ...]:
        if token not in self.processors:
            raise InputError(f"{token!r} is not one of the targets {', '.join(self.processors)}")
        return (Target(token),)

    def select(
        self, recipe: Recipe, asked: TargetSelection, origin: str | None, policy: str
    ) -> TargetSelection:
        """`origin` is the option or variable that asked, or None if the recipe did."""
        return TargetSelection(asked.targets)

    def for_unit(
        self,
        declared: Sequence[Target],
        wanted: Target,
        selection: TargetSelection,
        native_only: bool,
    ) -> tuple[Target, ...]:
        """What a unit that declares those archs compiles to serve `wanted`; maybe nothing."""
        return (wanted,) if processor(wanted) in map(processor, declared) else ()

    def merged(self, targets: Iterable[Target]) -> tuple[Target, ...]:
        """As one compiler run takes them."""
        return tuple(dict.fromkeys(targets))

    def why_unsupported(self, target: Target, toolkit: str) -> str | None:
        return None

    def is_family(self, target: Target) -> bool:
        return False

    def devices(self, units: Counter[tuple[Target, ...]], toolkit: str | None) -> Iterator[Device]:
        """`units` counts the device units that have each set of archs."""
        for target in dict.fromkeys(target for archs in units for target in archs):
            count = sum(count for archs, count in units.items() if target in archs)
            yield Device(target.name, self.processors[processor(target)], (target,), count)

    def all_devices(self) -> list[Target]:
        return list(map(Target, self.processors))

    def device_name(self, device: Target) -> str:
        return device.name

    def product_names(self, device: str) -> str:
        """`device` is as `device_name` gives it."""
        return self.processors.get(device, "")

    def runs_on(self, arch: str, device: Target) -> bool:
        """`arch` was read from a binary, so it may be any vendor's."""
        return arch == device.name


class Toolchains:
    """Where the compilers come from."""

    # Headers that conda-forge lacks: pypi, version, sha256, include and only.
    header_wheel: Mapping[str, Any] | None = None

    # Whether its device compiler can work with a gcc for another platform.
    cross_compiles = False
    # A pattern for the names of the vendor's conda packages. A cross build takes this machine's
    # for their headers, and links to stubs of their shared libraries.
    toolkit_packages = "(?!)"

    def gcc_major(self, settings: ToolchainSettings, toolkit: str | None, default: int) -> int:
        return int(settings.gcc or default)

    def conda_specs(self, settings: ToolchainSettings, toolkit: str | None) -> list[str]:
        """Besides gcc."""
        return []

    def static_runtime(self, toolkit: str | None) -> tuple[str, str] | None:
        """For a cross build: the project on PyPI that has the target's static libraries, and the
        conda package whose version it must have."""
        return None

    def in_prefix(self, host: Compilers, prefix: Path) -> Compilers:
        """`host`, with the device compiler that those conda packages installed."""
        return host

    def on_machine(self, host: Compilers) -> Compilers:
        """`host`, with the machine's own device compiler."""
        return host

    def preferred_installation(self) -> str | None:
        """Names a device compiler that `--toolchain auto` takes in place of the provisioned one."""
        return None

    def machine_toolkit(self) -> str | None:
        """The version that `--toolchain system` plans for."""
        return None

    def headers_for(self, recipe: Recipe) -> Mapping[str, Any] | None:
        return self.header_wheel

    def check_machine(self, recipe: Recipe) -> None:
        """Fails early if the machine lacks something that cannot be provisioned."""

    def doctor_checks(self) -> Mapping[str, Callable[[], str]]:
        """Each describes what the machine has, or raises `ToolchainError`."""
        return {}


@dataclass(frozen=True)
class SourceGroup:
    """Source files with the same include folders."""

    sources: tuple[str, ...]
    include: tuple[str, ...]


@dataclass(frozen=True)
class Translation:
    tree: Tree  # with the copies
    copies: Mapping[str, str]  # of units and headers, by the original's path
    include: tuple[str, ...] = ()  # more folders that the copies need


class Translator:
    """Rewrites copies of CUDA sources for this vendor."""

    wheel: Mapping[str, str] = {}  # that has the program: pypi, version and sha256

    def program(self, cache: Cache) -> Path:
        """The folder with its Python package, from that wheel."""
        raise NotImplementedError

    def translate(
        self,
        tree: Tree,
        groups: Sequence[SourceGroup],
        folder: Path,
        toolchain: Toolchain,
        cache: Cache,
    ) -> Translation:
        """`folder` is its own, and may have what its last run left."""
        raise NotImplementedError


@dataclass(frozen=True)
class StepContext:
    environment: Mapping[str, str]
    toolchain_folders: Sequence[Path]
    reporter: Reporter
    debug_paths: Mapping[str, str] = field(default_factory=dict)  # real ones, by the project's
    shares_ptx: bool = True


class Compiler:
    """Flags and steps for device units."""

    compiles_device_units = True
    endings: tuple[str, ...] = ()  # of device source files
    defines: tuple[str, ...] = ()  # for host units too
    default_flags: tuple[str, ...] = ()
    flags_key = "cxx_flags"  # the recipe key that has flags for device units
    fallback_headers: str | None = None  # a folder of the project that is searched last
    debug_flags: tuple[str, ...] = ("-g",)  # none may change the code

    def arch_flags(self, archs: Sequence[Target]) -> list[str]:
        return []

    def host_flag(self, flag: str) -> str:
        """Passes a gcc option on to the host compiler."""
        return flag

    def debug_map_flags(self, maps: list[str]) -> list[str]:
        """For gcc's -fdebug-prefix-map options."""
        return maps

    def editor_flags(self, compilers: Compilers, archs: Sequence[Target]) -> list[str]:
        """What clangd needs to read a device unit."""
        return ["-x", "c++"]

    def command(self, compilers: Compilers, flags: Sequence[str], source: str) -> list[str]:
        """Without its input and output."""
        return [str(compilers.device or compilers.cxx), "-fPIC", *flags, *FIXED_TIME, "-x", "c++"]

    def steps(self, whole: Sequence[Step], context: StepContext) -> Iterator[list[Step]]:
        """For each whole command, the steps that run it. The last one writes the object file."""
        return ([gcc_step(step)] for step in whole)

    def advice(self, error: str, recipe: Recipe) -> str | None:
        """For a compiler's or the linker's message about something that the toolchain lacks."""
        return None

    def is_relocatable(self, flags: Sequence[str]) -> bool:
        """Whether a unit's device code is linked with that of the module's other such units."""
        return False

    def can_link(self, target: Target) -> bool:
        return False

    def device_link(
        self,
        step: Step,
        compilers: Compilers,
        archs: Sequence[Target],
        flags: Sequence[str],
        archives: Sequence[Path],
        context: StepContext,
    ) -> Step:
        """`step` with the commands that link the device code of its inputs and of `archives`.

        `flags` are those of the inputs' units.
        """
        raise NotImplementedError

    def preprocessor_passes(
        self, compilers: Compilers, flags: Sequence[str], archs: Sequence[Target]
    ) -> Iterator[tuple[str, Command]]:
        """The name and command of each pass in which the compiler reads a unit."""
        yield "all archs", tuple(self.command(compilers, flags, ""))

    def front_end_runs(self, passes: Sequence[Command]) -> list[Command]:
        """The commands that check the code of these passes, and generate none."""
        return [(*command, "-fsyntax-only") for command in passes]


class Linker:
    """What the library is linked from, and what it may need at run time."""

    torch_suffix: str | None = None  # as in libtorch_cuda.so, if the library links to that

    def bridge_sources(self, recipe: Recipe, compilers: Compilers) -> list[str]:
        """Below bridge/src. They are separate, so that a host-only module needs no GPU library."""
        return []

    def forwarded_symbols(
        self, recipe: Recipe, compilers: Compilers, torch_gpu_shim: Sequence[str]
    ) -> dict[str, list[str]]:
        """The functions that those sources look up at run time, by the name of their list."""
        return {}

    def libraries(self, recipe: Recipe, compilers: Compilers) -> list[str]:
        return list(recipe.library.libraries)

    def stub_file(self, soname: str) -> str:
        """The toolkit's file for a needed library."""
        return soname

    def explain_undefined(self, symbols: Sequence[str], objects: Mapping[str, Path]) -> str | None:
        """A cause of a failed link that only this vendor has. `objects` are by a step's title."""
        return None

    def problem_with(self, linkage: Linkage) -> str | None:
        """Why a linked library must not be shipped."""
        return None

    def needs_device(self, linkage: Linkage) -> bool:
        """Whether a further module without device units still needs this backend to load."""
        return True


class DeviceCode:
    """Finds device code in a wheel. Readers raise `ValueError` for a damaged file."""

    section: str | None = None  # the ELF section of a library that holds it
    elf_machine: int | None = None  # of a code object that is a file of its own

    def read_section(self, section: Span, expansion: Expansion) -> Iterator[Image]:
        return iter(())

    def read_code_object(self, content: bytes) -> Image:
        raise ValueError("this backend has no code objects")

    def archs_in_paths(self, paths: Iterable[str]) -> set[str]:
        """For code that is known only by where it lies in the wheel."""
        return set()


@dataclass(frozen=True)
class OpPackage:
    """Device code that the vendor's own build system compiles."""

    socs: tuple[str, ...]
    commands: tuple[tuple[str, ...], ...]  # with $NAME for what only a build knows

    def as_json(self) -> dict[str, Any]:
        return {"socs": list(self.socs), "commands": [list(words) for words in self.commands]}


# An op package's files, by path below the module's folder, and what its libraries need.
BuiltPackage = tuple[dict[str, File], list[Linkage]]


class Packaging:
    """What the wheel gets besides its libraries."""

    build_runner: str | None = None  # the CI runner that a build needs, if a hosted one will not do

    def oldest_driver(
        self, toolkit: str | None, has_machine_code: bool, compression: Sequence[str] = ()
    ) -> str | None:
        """For a wheel that was built with that toolkit."""
        return None

    def plan_op_package(
        self, recipe: Recipe, fork: Tree, targets: Sequence[Target], notes: list[str]
    ) -> OpPackage | None:
        return None

    def build_op_package(
        self,
        package: OpPackage,
        fork: Tree,
        toolchain: Toolchain,
        folder: Path,
        log: Path,
        jobs: int,
    ) -> BuiltPackage:
        return {}, []

    def record_fields(self, archs: Sequence[Target], toolchain: Toolchain) -> dict[str, Any]:
        """What `load_checks.py` needs in the wheel's record."""
        return {}


class Forks:
    """How forks refer to this vendor. `add` simulates it for their scripts, and `bump` reads it."""

    usual_archs: tuple[str, ...] = ()  # for a fork that names none; without any, `add` is refused
    home_variables: tuple[str, ...] = ()  # environment variables that name the toolkit's folder
    # Patterns with one group, the arch's name.
    arch_in_build_file = arch_in_path = "(?!)()"
    words: tuple[str, ...] = ()  # for this vendor, in macros, namespaces and functions
    runtimes: tuple[str, ...] = ()  # patterns for the libraries that a recipe need not name
    ignored_flags: tuple[str, ...] = ()  # how they begin
    foreign_flags: tuple[str, ...] = ()  # the same, for those of another vendor's compiler
    hipifies: bool = False  # whether torch does that to a CUDAExtension
    hipified_libraries: Mapping[str, str] = {}  # what the copies link in place of CUDA's
    hipified_macros: tuple[str, ...] = ()  # CUDA's names for macros that the copies have defined

    def offer(self, setup_py: bytes) -> str | None:
        """A note for a fork that is added for another vendor, if it supports this one too."""
        return None

    def device_flags(self, given: Sequence[str]) -> list[str]:
        """What torch's BuildExtension makes of an extension's flags for `nvcc`."""
        return list(given)

    def torch_facts(self, archs: Sequence[Target], toolkit: str) -> dict[str, object]:
        """What the stub of torch reports."""
        return {}

    def tool_outputs(self, toolkit: str) -> dict[str, str]:
        """What each stub of a toolkit's program prints."""
        return {}

    def arch_variables(self, archs: Sequence[Target]) -> dict[str, str]:
        return {}

    def cmake_settings(self, compilers: Compilers, archs: Sequence[Target]) -> dict[str, object]:
        return {}

    def arch_meant_by(self, name: str) -> str:
        """`name` is from a path."""
        return name

    def archs_served(self, name: str, library: Sequence[Target]) -> Sequence[Target] | None:
        """Of the library's, those for a unit with `name` in its path. None sets no limit."""
        return [target for target in library if processor(target) == name]


@dataclass(frozen=True)
class Backend:
    """A device backend's folder also has `load_checks.py`, which ships in its wheels."""

    targets: Targets = field(default_factory=Targets)
    toolchains: Toolchains = field(default_factory=Toolchains)
    compiler: Compiler = field(default_factory=Compiler)
    linker: Linker = field(default_factory=Linker)
    device_code: DeviceCode = field(default_factory=DeviceCode)
    packaging: Packaging = field(default_factory=Packaging)
    forks: Forks = field(default_factory=Forks)
    translator: Translator = field(default_factory=Translator)
