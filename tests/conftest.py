import gc
import importlib.util
import os
import shutil

import pytest
from hypothesis import HealthCheck, settings

from build_tools import SmokeOptions
from build_tools._util.files import fingerprint

from helpers import SHARED_CACHE, computed_once, fork_server, schedule, wheels
from helpers.bump import Pinned
from helpers.engine import Engine
from helpers.server import Server
from helpers.workspace import Workspace

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=100,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")

# Idle threads of torch and numpy would spin, on cores that other tests need.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# Inductor would compile and run a test program for each instruction set that the CPU reports.
os.environ.setdefault("TORCHINDUCTOR_VEC_ISA_OK", "1")

# These change what a build does, so the developer's own values must not reach the tests.
BUILD_VARIABLES = (
    "CMAKE_CUDA_ARCHITECTURES",
    "CUDAARCHS",
    "ASCEND_HOME_PATH",
    "ASCEND_OPP_PATH",
    "GITHUB_ACTIONS",
    "GPU_ARCHS",
    "PYTORCH_ROCM_ARCH",
    "SOC_VERSION",
    "MAX_JOBS",
    "TORCH_CUDA_ARCH_LIST",
)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    if hasattr(config, "workerinput"):  # a nested pytest inherits xdist's variables, but not this
        schedule.group_and_sort(items)


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Keeps the garbage collector from scanning torch's modules again and again."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.fixture(scope="session")
def run_folder(tmp_path_factory):
    """A folder that all of this run's workers share."""
    own = tmp_path_factory.getbasetemp()
    return own.parent if "PYTEST_XDIST_WORKER" in os.environ else own


@pytest.fixture(scope="session", autouse=True)
def cache(tmp_path_factory, run_folder):
    """A cache of the run's own, at an awkward path, with the user's toolchains and downloads."""
    root = tmp_path_factory.mktemp("cä che")
    for shared in ("toolchains", "downloads"):
        (SHARED_CACHE / shared).mkdir(parents=True, exist_ok=True)
        (root / shared).symlink_to(SHARED_CACHE / shared)
    (run_folder / "sccache").mkdir(exist_ok=True)  # so that the workers compile each bridge once
    (root / "sccache").symlink_to(run_folder / "sccache")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KERNEL_WHEELS_CACHE", str(root))
        patch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
        # Nor may the tests read or fill the developer's own store.
        of_stores = ("SCCACHE_", "AWS_", "KERNEL_WHEELS_INDEX")
        for name in (*BUILD_VARIABLES, *(n for n in os.environ if n.startswith(of_stores))):
            patch.delenv(name, raising=False)
        patch.setenv("SCCACHE_CONF", os.devnull)
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        yield root


@pytest.fixture(scope="session", autouse=True)
def solve_each_toolchain_once(run_folder):
    """Each new workspace has no lock, and would spend a second asking conda-forge the same."""
    if importlib.util.find_spec("rattler") is None:  # a GPU machine that only runs wheels
        yield
        return
    from build_tools._toolchains import conda

    solve = conda.solve

    def remembering(specs, headers, scratch, subdir=None):
        arguments = (specs, headers, scratch, subdir)
        if scratch.resolve() != (SHARED_CACHE / "toolchains").resolve():
            return solve(*arguments)  # a test with a cache of its own
        name = fingerprint(specs, headers, subdir, os.environ.get("KERNEL_WHEELS_CONDA_CHANNEL"))
        return computed_once(run_folder / "solved", name, lambda: solve(*arguments))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(conda, "solve", remembering)
        yield


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("KERNEL_WHEELS_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def unoptimized_bridge(monkeypatch):
    wheels.skip_optimizing_the_bridge(monkeypatch)


@pytest.fixture(scope="module")
def forked_smoke_workers():
    """`smoke` without `--python` then takes its workers from a fork server, unless on a GPU."""
    import torch

    interpreters = SmokeOptions.interpreters

    def forked_by_default(options):
        if options.python or torch.cuda.is_available():
            return interpreters(options)
        return [str(fork_server.python_with_torch_compile())]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(SmokeOptions, "interpreters", forked_by_default)
        yield


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path / "workspace")


@pytest.fixture
def pinned(workspace, tmp_path):
    """The workspace, with its fork in a git repository that the recipe pins."""
    return Pinned(workspace, tmp_path / "remote")


@pytest.fixture
def engine(workspace, tmp_path):
    return Engine(workspace, tmp_path)


@pytest.fixture
def warm(tmp_path_factory, cache):
    """An empty workspace at a path used before, so that the bridge need not compile again.

    The path has a space, an accent and shell syntax, which every build must cope with.
    """
    root = tmp_path_factory.getbasetemp() / "wörk space; $(x)"
    for earlier in (root, cache / "wheels"):  # another test's wheel would be taken whole
        shutil.rmtree(earlier, ignore_errors=True)
    return Workspace(root)


@pytest.fixture(scope="session")
def wheel_of(run_folder):
    """Builds a shipped or probe recipe once, or takes it from KERNEL_WHEELS_TEST_WHEELS."""
    return wheels.WheelSource(run_folder / "wheels")


@pytest.fixture
def server():
    with Server() as running:
        yield running
        running.shutdown()
