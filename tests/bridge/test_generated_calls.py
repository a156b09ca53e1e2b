"""20,000 generated calls of one source, built with the bridge and with pybind11 and libtorch."""

import collections
import os
import re

import pytest

from helpers import REPOSITORY
from helpers.generated_calls import make_call, observe

CALLS = int(os.environ.get("KERNEL_WHEELS_TEST_CALLS", "20000"))
# The only row of the table in docs/bridge.md that these calls can reach.
FAILS_INSIDE_TORCH = "An ATen call fails inside torch"


def verdict(ours, theirs):
    if not isinstance(ours, Exception):
        return "same result" if ours == theirs else None
    if isinstance(theirs, Exception) and isinstance(ours, type(theirs)):
        return "same error"
    if isinstance(theirs, Exception) and re.match(r"[\w:()]+ failed: ", str(ours)):
        return FAILS_INSIDE_TORCH
    return None


def has_bad_index(on_cpu):
    """On a GPU, that is a device-side assert in both builds, which ends the process's context."""
    return isinstance(on_cpu, Exception) and re.search("out of bounds|index out of", str(on_cpu))


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.filterwarnings("ignore")
def test_no_difference_outside_the_documented_table(bridged, real, device, capfd):
    names = [name for name in dir(real) if name.startswith(("echo_", "either_"))]
    counts, differences = collections.Counter(), []
    for seed in range(CALLS):
        if device == "cuda" and has_bad_index(observe(real, seed, names)):
            continue
        ours, theirs = (observe(module, seed, names, device) for module in (bridged, real))
        counts[found := verdict(ours, theirs)] += 1
        if found is None:
            differences.append(f"{seed}: {make_call(seed, names, device)}\n{ours!r}\n{theirs!r}")
    capfd.readouterr()  # torch's shim prints each failure
    print(dict(counts))
    assert not differences, "\n\n".join(differences[:10])
    assert counts["same result"] > CALLS * 0.4
    assert counts["same error"] > CALLS * 0.2
    page = (REPOSITORY / "docs/bridge.md").read_text()
    assert f"| {FAILS_INSIDE_TORCH} |" in page
