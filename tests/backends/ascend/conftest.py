import os
import shutil
import zipfile

import pytest

from build_tools._backends.ascend.versions import VERSIONS

from helpers.ascend import (
    download,
    npu_sfa_over_a_stand_in_project,
    stand_in_cann,
    unpack_real_op_package,
)
from helpers.wheels import Wheel, skip_optimizing_the_bridge
from helpers.workspace import run_cli


@pytest.fixture(scope="session")
def torch_npu():
    """The wheel of the release that the pin asks for."""
    pin = VERSIONS["header_wheel_by_cann"]["9.1"]
    with zipfile.ZipFile(download("torch-npu", pin["version"], pin["sha256"])) as archive:
        yield archive


@pytest.fixture(scope="session")
def real_op_package(tmp_path_factory):
    return unpack_real_op_package(tmp_path_factory.mktemp("op_package"))


@pytest.fixture(scope="session")
def scene(tmp_path_factory, real_op_package):
    """Builds npu_sfa around the real op package, with two CANNs on the machine."""
    root = npu_sfa_over_a_stand_in_project(tmp_path_factory.mktemp("ascend"))
    chosen, other = stand_in_cann(root / "chosen"), stand_in_cann(root / "other")
    shutil.copytree(real_op_package, chosen / "real_op_package")

    def build(*options):
        with pytest.MonkeyPatch.context() as patch:
            skip_optimizing_the_bridge(patch)
            patch.setenv("ASCEND_HOME_PATH", str(chosen))
            patch.setenv("ASCEND_OPP_PATH", str(other / "opp"))
            patch.setenv("PATH", f"{other}/compiler:{os.environ['PATH']}")
            return run_cli("-C", root, "build", "npu_sfa", *options)

    build.root = root
    return build


@pytest.fixture(scope="session")
def wheel(scene):
    run = scene("--out", scene.root / "real")
    assert run.code == 0, run.err
    return Wheel(next(scene.root.glob("real/*.whl")))
