import os
import sysconfig

import pytest

from helpers.differential import compile_with_real_torch


@pytest.fixture(scope="session")
def with_real_torch(tmp_path_factory):
    def compile_probe(source):
        with pytest.MonkeyPatch.context() as patch:
            # torch looks for ninja on PATH, and the environment may not be activated.
            patch.setenv("PATH", sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"])
            return compile_with_real_torch(source, tmp_path_factory.mktemp("real"))

    return compile_probe


@pytest.fixture(scope="session")
def real(with_real_torch):
    return with_real_torch("probe.cpp")


@pytest.fixture(scope="session")
def probe_wheel(wheel_of):
    return wheel_of("probe", "probe")


@pytest.fixture(scope="session")
def bridged(probe_wheel):
    return probe_wheel.module("bridged_probe")
