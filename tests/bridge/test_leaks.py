import json
import os
import sys

import pytest

from helpers import REPOSITORY
from helpers.wheels import output_of


@pytest.mark.parametrize("calls", [20_000, pytest.param(1_000_000, marks=pytest.mark.full)])
def test_calls_leak_no_memory_and_no_tensor(probe_wheel, calls):
    script = (REPOSITORY / "tests/helpers/leaks.py").read_text()
    env = {**os.environ, "PYTHONPATH": str(probe_wheel.site)}
    seen = json.loads(output_of(sys.executable, "-c", script, str(calls), env=env))
    assert (seen["calls"], seen["failures"], seen["tensor_freed"]) == (calls, calls // 4, True)
    # One lost allocation in just one of the 20 kinds of call would come to 1.6 bytes a call.
    assert seen["bytes"] < 16_000
    assert seen["objects"] < 200
