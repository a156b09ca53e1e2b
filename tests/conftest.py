import os
import shutil

import pytest
from hypothesis import HealthCheck, settings

from helpers import SHARED_CACHE, wheels
from helpers.bump import Pinned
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

STEERING_VARIABLES = (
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
    """A file runs in one worker. So do the bridge's, which share minutes of compiling."""
    if config.pluginmanager.hasplugin("xdist"):
        for item in items:
            together = item.path.parent if item.path.parent.name == "bridge" else item.path
            item.add_marker(pytest.mark.xdist_group(together.stem))


@pytest.fixture(scope="session", autouse=True)
def cache(tmp_path_factory):
    """A cache of the run's own, at an awkward path, with the user's toolchains and downloads."""
    root = tmp_path_factory.mktemp("cä che")
    for shared in ("toolchains", "downloads"):
        (SHARED_CACHE / shared).mkdir(parents=True, exist_ok=True)
        (root / shared).symlink_to(SHARED_CACHE / shared)
    if "PYTEST_XDIST_WORKER" in os.environ:  # so that the workers compile each bridge once
        objects = tmp_path_factory.getbasetemp().parent / "sccache"
        objects.mkdir(exist_ok=True)
        (root / "sccache").symlink_to(objects)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KERNEL_WHEELS_CACHE", str(root))
        patch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
        for name in STEERING_VARIABLES:
            patch.delenv(name, raising=False)
        yield root


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("KERNEL_WHEELS_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path / "workspace")


@pytest.fixture
def pinned(workspace, tmp_path):
    """The workspace, with its fork in a git repository that the recipe pins."""
    return Pinned(workspace, tmp_path / "remote")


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
def wheel_of(tmp_path_factory):
    """Builds a shipped or probe recipe once, or takes it from KERNEL_WHEELS_TEST_WHEELS."""
    return wheels.WheelSource(tmp_path_factory.mktemp("wheels"))


@pytest.fixture
def server():
    with Server() as running:
        yield running
        running.shutdown()
