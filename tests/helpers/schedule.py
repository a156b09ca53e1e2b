"""Which tests share a worker, and which start first, in a parallel run."""

import pytest

from helpers import REPOSITORY

# Each line is a group that runs in one worker, because its tests share something slow to make.
# Any other file is a group of its own. The slowest groups come first, so that the run does not
# end with one of them alone. The first three need different compilers, so that no two workers
# start by compiling the same bridge.
SLOW_GROUPS = [
    ["bridge"],  # the probe, built with the bridge and with real torch
    ["backends/cuda/test_build_cuda.py"],
    ["build/test_build.py"],
    ["commands/smoke", "commands/publish/test_index.py"],  # a fork server with torch.compile
    ["backends/rocm"],
    ["commands/develop"],
    ["wheel/test_engine_wheel.py"],
    ["build/test_random_edits.py"],
    ["build/test_stale_results.py"],
    ["commands/publish/test_reproducing.py"],
    ["commands/add/test_added_builds.py"],
    ["cli/test_installed.py"],
    ["build/test_compile_cache.py"],
    ["backends/ascend"],
    ["build/test_build_recovery.py"],
    ["commands/publish/test_source_package.py"],
    ["toolchains/test_toolchains.py"],
]


def group_and_sort(items):
    tests = REPOSITORY / "tests"
    ranks = {tests / name: rank for rank, names in enumerate(SLOW_GROUPS) for name in names}
    assert [path for path in ranks if not path.exists()] == [], "update SLOW_GROUPS"

    def rank_of(item):
        return ranks.get(item.path, ranks.get(item.path.parent, len(SLOW_GROUPS)))

    items.sort(key=rank_of)
    for item in items:
        is_slow = rank_of(item) < len(SLOW_GROUPS)
        item.add_marker(pytest.mark.xdist_group(rank_of(item) if is_slow else item.path.stem))
