"""The recipe format. Validation, the reference page and the JSON schema come from here."""

from collections.abc import Mapping
from dataclasses import MISSING, dataclass, field
from pathlib import Path
from typing import Any

from build_tools._recipe import values

FORMAT = 1
BINDING_PREFIX = "@binding/"
BACKENDS = ("cpu", "cuda", "rocm", "ascend")  # each is a folder of _backends
BACKEND_OF_SECTION = {"tables": "rocm", "op_package": "ascend"}
HIPIFY_BACKEND = "rocm"
LIBTORCH_BACKENDS = ("cpu", "cuda")
_HIP_FLAG = values.device_flag(
    "--?(offload-arch|amdgpu-target|cuda-gpu-arch|mcpu)",
    "-fgpu-rdc",
    "device code is not linked across units",
)


def key(doc: str, default: Any = MISSING, check: values.Check | None = None) -> Any:
    """One TOML key. `check` sees a string, each string of a list, or each name in a table."""
    metadata = {"doc": doc, "check": check}
    if default == {}:
        return field(default_factory=dict, metadata=metadata)
    return field(default=default, metadata=metadata)


@dataclass(frozen=True, kw_only=True)
class WheelSettings:
    name: str = key("Distribution name.", check=values.project_name)
    version: str = key("Distribution version.", check=values.version)
    version_scheme: str = key(
        "With `pin`, `bump` [moves the version](bump.md#versions) with the pin. Or `fixed`.",
        "fixed",
        values.one_of("fixed", "pin"),
    )
    torch: str = key(
        'Oldest torch it runs on. With `abi = "libtorch"`, the exact release; X.Y means X.Y.0.',
        values.OLDEST_TORCH,
        values.torch_version,
    )
    packages: tuple[str, ...] = key(
        "Python packages or modules of the fork, by path. `src/demo` ships as `demo`.",
        (),
        values.tree_path,
    )
    package_dirs: Mapping[str, str] = key(
        'Packages whose folder has another name: `{ demo = "python" }`.', {}, values.identifier
    )
    description: str = key("One-line summary.", "", values.one_line)
    dependencies: tuple[str, ...] = key("Requirements besides torch.", (), values.requirement)
    license: str | None = key("SPDX licence expression.", None, values.license_expression)
    license_files: tuple[str, ...] = key(
        "Globs of licence files. If unset, every `LICENSE*`, `COPYING*` and `NOTICE*` in the tree.",
        (),
        values.tree_path,
    )
    smoke: str | None = key(
        "Folder of smoke cases, relative to the recipe. If unset, `smoke`.", None
    )
    max_size_mb: float | None = key("A larger wheel fails its audit.", None)
    carry_inputs: bool = key(
        "Ship the recipe, its `binding/` and its patches in the wheel, for `rebuild`.", True
    )
    fakes: str | None = key(
        "File of fake implementations, relative to the recipe. If unset, `fakes.py`.", None
    )


@dataclass(frozen=True, kw_only=True)
class SourceSettings:
    git: str | None = key(
        "Repository URL, or a local repository relative to the recipe.", None, values.git_url
    )
    commit: str | None = key("With `git`: the pin, 40 hex digits.", None, values.commit)
    submodule: bool = key(
        "With `git`: the pin is the gitlink `kernels/NAME/upstream`. `commit`, if set, must agree.",
        False,
    )
    branch: str | None = key(
        "With `git`: the branch that `bump` takes for `latest`. If unset, the remote's default.",
        None,
    )
    pypi: str | None = key("Project on the package index.", None, values.project_name)
    version: str | None = key("With `pypi`: the release.", None, values.version)
    sha256: str | None = key("With `pypi` or `url`: hash of the archive.", None, values.sha256)
    path: str | None = key("Local folder, relative to the recipe.", None)
    only: tuple[str, ...] = key(
        "Globs of the files and folders to take. If unset, all.", (), values.tree_path
    )
    exclude: tuple[str, ...] = key(
        "Globs of files and folders to leave out. Such submodules are not fetched.",
        (),
        values.tree_path,
    )
    build_env: Mapping[str, str] = key(
        "Variables for the fork's own build, as `add --env` takes them. For `bump --read-build`.",
        {},
        values.identifier,
    )
    url: str | None = key(
        "A tar or zip archive: its URL, or its path relative to the recipe.",
        None,
        values.archive_url,
    )
    license: str | None = key(
        "SPDX licence expression, for the bill of materials.", None, values.license_expression
    )
    locked: bool = key(
        "With `path`: `false` leaves its hash out of the lock, for code in the same repository.",
        True,
    )


@dataclass(frozen=True, kw_only=True)
class FurtherSourceSettings(SourceSettings):
    at: str | None = key(
        "The folder of the fork that it replaces. `@NAME/…` is one of another source.",
        None,
        values.source_place,
    )
    subdirectory: str = key(
        "The folder to take as its root. `only`, `exclude` and patches start there.",
        ".",
        values.tree_path,
    )


@dataclass(frozen=True, kw_only=True)
class CompileSettings:
    include: tuple[str, ...] = key("Include folders.", (), values.tree_path)
    defines: tuple[str, ...] = key(
        "Macros, as `NAME` or `NAME=text`. The text reaches the compiler as written.",
        (),
        values.define,
    )
    cxx_flags: tuple[str, ...] = key("Flags for host units, one word per item.", (), values.flag)
    cuda_flags: tuple[str, ...] = key("Flags for nvcc, one word per item.", (), values.cuda_flag)
    hip_flags: tuple[str, ...] = key("Flags for HIP units, one word per item.", (), _HIP_FLAG)
    min_cuda: str | None = key(
        "Oldest CUDA toolkit that can compile these units.", None, values.minor_version
    )


@dataclass(frozen=True, kw_only=True)
class LibrarySettings(CompileSettings):
    module: str = key("Extension module that the fork's Python imports.", check=values.module_name)
    backend: str = key(f"One of `{'`, `'.join(BACKENDS)}`.", check=values.one_of(*BACKENDS))
    abi: str = key(
        "`stable`, or `libtorch` for all of ATen and [one torch](bridge.md#the-libtorch-abi).",
        "stable",
        values.one_of("stable", "libtorch"),
    )
    archs: tuple[str, ...] = key("Targets to build unless `--arch` or a variable names others.", ())
    families: tuple[str, ...] = key(
        "Family targets, such as `sm_100f`, that the fork's code compiles for.", ()
    )
    policy: str = key(
        "Compile per GPU or per GPU family.", "native", values.one_of("native", "family")
    )
    std: str = key("C++ standard.", "c++17", values.one_of("c++17", "c++20", "c++23"))
    libraries: tuple[str, ...] = key(
        "Shared libraries to link, such as `cuda`. They are not bundled.", (), values.library_name
    )
    namespace: str | None = key(
        "Name under `torch.ops`. If unset, `kw_` and `module` with `__` for each dot.",
        None,
        values.identifier,
    )
    batch: int = key(
        "Most [instantiation units](speed.md#batches) in one compiler run; 1 disables it.", 6
    )
    share_ptx: bool = key(
        "Run `cicc` [once for archs](speed.md#one-cicc-run-for-several-archs) with the same code.",
        True,
    )
    assume_writes: bool = key(
        "An operator with no result and no `[operators]` entry writes all its tensors.", False
    )
    device_code: bool = key(
        "`false` for host code that only uses the toolkit, such as to compile kernels at run "
        "time. The wheel then has no archs.",
        True,
    )
    load_by_path: str | None = key(
        "`.so` or `.abi3.so`: each module also gets a file with that ending, which "
        "[`torch.ops.load_library`](#loading-by-path) can load.",
        None,
        values.one_of(".so", ".abi3.so"),
    )
    hipify: bool = key(
        "With `rocm`: the sources are CUDA, and the build [hipifies](hipify.md) a copy of them.",
        False,
    )


@dataclass(frozen=True, kw_only=True)
class UnitSettings(CompileSettings):
    sources: tuple[str, ...] = key(
        f"Globs from the fork's root, or from the recipe's `binding/` after `{BINDING_PREFIX}`.",
        check=values.tree_path,
    )
    exclude: tuple[str, ...] = key(
        "Globs of files to leave out of `sources`.", (), values.tree_path
    )
    module: str | None = key(
        "Another extension module to link these units into. If unset, `library.module`.",
        None,
        values.module_name,
    )
    archs: tuple[str, ...] = key("Targets that these units support. If unset, any.", ())
    native_only: bool = key(
        "Compile for exactly `archs`, even if `library.families` has their family.", False
    )
    feature: str | None = key("Compile only with this feature on.", None)
    language: str | None = key(
        "`c`, `c++` or `device`. If unset, the file extension decides.",
        None,
        values.one_of("c", "c++", "device"),
    )
    memory_gb: float | None = key(
        "Peak memory to compile one unit. If unset, 2 for device units and 1 for others.", None
    )
    provides: tuple[str, ...] = key(
        "Functions defined here, as globs such as `sm100::run*`. Needed only where macros hide "
        "the definitions of a unit that may be left out.",
        (),
    )
    namespace: str | None = key(
        "With `module`: its name under `torch.ops`. [Several](pins.md#shared-names) may share one.",
        None,
        values.identifier,
    )
    hipify: bool | None = key("Whether to hipify these units. If unset, `library.hipify`.", None)


@dataclass(frozen=True, kw_only=True)
class FeatureSettings:
    description: str = key("What it adds.", "", values.one_line)
    default: bool = key("Whether it is on by default.", False)
    defines: tuple[str, ...] = key("Macros set for all units while it is on.", (), values.define)


@dataclass(frozen=True, kw_only=True)
class OperatorSettings:
    arguments: tuple[str, ...] = key(
        "Names of all arguments, for a function bound without `py::arg`.", (), values.identifier
    )
    mutates: tuple[str, ...] = key("Tensor arguments that it writes.", ())
    aliases: Mapping[str, str] = key(
        'Results that may be an argument or a view of one, by position: `{ 0 = "out" }`.',
        {},
        values.result_number,
    )


@dataclass(frozen=True, kw_only=True)
class TableSettings:
    csv: str = key("The fork's table. `{arch}` stands for a processor.", check=values.tree_path)
    fallback: str | None = key(
        "A table in the recipe's folder, for a pin that has none.", None, values.tree_path
    )
    objects: str | None = key(
        "The fork's folder of code objects. If unset, that of `csv`.", None, values.tree_path
    )
    symbol_column: str = key("The column that names the kernel.", "knl_name")
    file_column: str = key("The column that names the code object.", "co_name")


def default_namespace(module: str) -> str:
    return "kw_" + module.replace(".", "__")


def for_arch(template: str, arch: str) -> str:
    return template.replace("{arch}", arch)


@dataclass(frozen=True, kw_only=True)
class OpPackageSettings:
    project: str = key("The fork's folder with CANN's CMake project.", check=values.op_project)
    operators: tuple[str, ...] = key("Operators to build, by folder name.", check=values.identifier)
    cann: str | None = key(
        "The CANN version that the pin is for, such as `9.1`. It is [checked](ascend.md#versions).",
        None,
        values.minor_version,
    )
    prefix: str | None = key(
        "A word to put before each operator's name, so that it [replaces none of "
        "CANN's](ascend.md#operator-names).",
        None,
        values.lower_case_word,
    )


@dataclass(frozen=True, kw_only=True)
class LicenseSettings:
    pypi: str = key("Project on the package index.", check=values.project_name)
    version: str = key("The release.", check=values.version)
    sha256: str = key("Hash of its sdist or wheel.", check=values.sha256)
    path: str = key("The licence's file in it.", check=values.tree_path)


@dataclass(frozen=True, kw_only=True)
class VariantSettings:
    cuda: str | None = key("The toolkit's version.", None, values.minor_version)
    archs: tuple[str, ...] = key("Targets to build instead of `library.archs`.", ())
    policy: str | None = key("`native` or `family`.", None, values.one_of("native", "family"))
    features: tuple[str, ...] = key("Features to switch on.", (), values.feature_name)
    without: tuple[str, ...] = key("Features to switch off.", (), values.feature_name)
    platform: str | None = key(
        "The [host CPU](platforms.md): `x86_64` or `aarch64`.",
        None,
        values.one_of("x86_64", "aarch64"),
    )


@dataclass(frozen=True, kw_only=True)
class ToolchainSettings:
    cuda: str | None = key("CUDA version to provision. If unset, 13.2.", None, values.minor_version)
    gcc: str | None = key(
        "gcc to provision. If unset, 13, or the newest that nvcc allows if that is older.",
        None,
        values.major_version,
    )
    packages: tuple[str, ...] = key("More conda-forge packages.", (), values.conda_spec)


@dataclass(frozen=True, kw_only=True)
class GenerateSettings:
    run: tuple[str, ...] = key("The program and its arguments, one per item. No shell reads them.")
    requires: tuple[str, ...] = key(
        "conda-forge packages that it needs, such as `jinja2`. The lock pins them.",
        (),
        values.conda_spec,
    )
    cwd: str = key("The fork's folder to run it in.", ".", values.tree_path)
    env: Mapping[str, str] = key("Environment variables for it.", {}, values.identifier)


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """A validated `kernels/NAME/kernel.toml`."""

    path: Path
    format: int = key("Version of this format.")
    wheel: WheelSettings = key("The wheel's metadata and Python code.")
    source: SourceSettings = key("The fork: exactly one of `git`, `pypi`, `url` and `path`.")
    library: LibrarySettings = key("The compiled library, and settings for all its units.")
    units: tuple[UnitSettings, ...] = key(
        "Groups of source files. Their settings add to the library's.", ()
    )
    features: Mapping[str, FeatureSettings] = key(
        "Optional parts of the library.", {}, values.feature_name
    )
    operators: Mapping[str, OperatorSettings] = key(
        "What a C++ signature does not say about an operator.", {}
    )
    tables: Mapping[str, TableSettings] = key(
        "With `rocm`: a CSV that maps shapes to prebuilt kernels.", {}, values.identifier
    )
    op_package: OpPackageSettings | None = key("With `ascend`: the fork's own CANN project.", None)
    licenses: Mapping[str, LicenseSettings] = key(
        "A licence file from another package, for a source that lacks it.",
        {},
        values.feature_name,
    )
    variants: tuple[VariantSettings, ...] = key("Builds that `matrix` adds to the default one.", ())
    toolchain: ToolchainSettings = key("The provisioned toolchain.", ToolchainSettings())
    files: Mapping[str, str] = key(
        "More files of the fork [to ship](#more-files-in-the-wheel). Each key is a file, folder or "
        "glob in the fork, and its value is the place in the wheel.",
        {},
        values.tree_path,
    )
    generate: tuple[GenerateSettings, ...] = key(
        "Commands of the fork that [write some of its files](#generated-files).", ()
    )
    link: Mapping[str, tuple[str, ...]] = key(
        "Prebuilt static libraries and objects of the fork, in link order, by the module that "
        'takes them: `"demo._C" = ["lib/libtiles.a"]`.',
        {},
        values.module_name,
    )
    sources: Mapping[str, FurtherSourceSettings] = key(
        "A [further pin](pins.md), whose files are `@NAME/…`. It also has the keys of `[source]`.",
        {},
        values.source_name,
    )

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def folder(self) -> Path:
        return self.path.parent

    @property
    def workspace(self) -> Path:
        return self.folder.parent.parent

    @property
    def lock_path(self) -> Path:
        return self.folder / "kernel.lock"

    @property
    def patch_folder(self) -> Path:
        return self.workspace / "patches" / self.name

    @property
    def path_prefixes(self) -> tuple[str, ...]:
        """How a path starts that is not in the main fork."""
        return (BINDING_PREFIX, *(f"@{name}/" for name in self.sources))

    @property
    def namespace(self) -> str:
        return self.namespace_of(self.library.module)

    def namespace_of(self, module: str) -> str:
        of_groups = (group.namespace for group in self.units if group.module == module)
        own = self.library.namespace if module == self.library.module else None
        return next(filter(None, (own, *of_groups)), default_namespace(module))

    def hipifies(self, group: UnitSettings) -> bool:
        return self.library.hipify if group.hipify is None else group.hipify

    @property
    def uses_hipify(self) -> bool:
        return self.library.hipify or any(group.hipify for group in self.units)

    @property
    def modules(self) -> tuple[str, ...]:
        """`library.module` comes first."""
        further = (group.module for group in self.units if group.module)
        return tuple(dict.fromkeys((self.library.module, *further)))

    @property
    def torch_release(self) -> str:
        return ".".join([*self.wheel.torch.split("."), "0"][:3])

    @property
    def torch_requirement(self) -> str:
        if self.library.abi == "libtorch":
            return f"torch=={self.torch_release}"
        # A torch built from source, as in NGC's images, has a version such as 2.10.0a0+abc.
        return f"torch>={self.torch_release}a0"
