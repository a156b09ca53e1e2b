"""AITER's scheduler, compiled for the host. It shows how sequences are cut, and no attention."""

import ctypes
import itertools
import re
from collections import defaultdict, namedtuple

import numpy
import pytest
from hypothesis import given
from hypothesis import strategies as st

import build_tools

from helpers import REPOSITORY, write_files
from helpers.smoke import cases_of
from helpers.wheels import PROBES, output_of

FOLDER = "aiter_meta/csrc/kernels/mla/metadata"
UNUSED_HEADERS = (
    *("torch/python.h", "torch/extension.h", "aiter_hip_common.h", "custom_all_reduce.cuh"),
    *("ATen/hip/HIPContext.h", "ATen/hip/impl/HIPGuardImplMasqueradingAsCUDA.h"),
)
MI300, MI350 = 304, 256  # compute units
Work = namedtuple("Work", "sequence partial first_token end_token first_key end_key keys_after pad")
Schedule = namedtuple("Schedule", "works merged")


def compiled(tree, folder):
    paths = (f"{FOLDER}/v1_2_device.cuh", f"{FOLDER}/v1_comm.cuh", "aiter_meta/csrc/include/mla.h")
    texts = {path.rpartition("/")[2]: re.sub(rb"<<<.*>>>", b"", tree.read(path)) for path in paths}
    write_files(folder, texts | dict.fromkeys(UNUSED_HEADERS, ""))
    source, library = PROBES / "stand_ins/aiter_scheduler.cpp", folder / "scheduler.so"
    output_of("g++", "-std=c++20", "-shared", "-fPIC", "-I", folder, source, "-o", library)
    function = ctypes.CDLL(str(library)).schedule

    def schedule(lengths, heads, tokens, units):
        """The works, and for each split tile's first token the partial results to merge."""
        tiles = len(lengths) * max(tokens, heads // 16)
        pieces = tiles + units * tokens
        starts = [[0, *itertools.accumulate(n)] for n in ([tokens] * len(lengths), lengths)]
        shapes = (4, (pieces, 8), units + 1, tiles + 1, (tiles, 2), pieces)
        arrays = [*map(numpy.int32, starts), *(numpy.zeros(shape, "int32") for shape in shapes)]
        tensors = numpy.uint64([(array.ctypes.data, len(array)) for array in arrays])
        function(units, heads, tokens, ctypes.c_void_p(tensors.ctypes.data))
        works, ends, bounds, final, partial = (array.tolist() for array in arrays[3:])
        spans = zip(final, itertools.pairwise(bounds), strict=True)
        merged = {tile[0]: partial[start:end] for tile, (start, end) in spans if end > start}
        return Schedule([Work(*work) for work in works[: ends[-1]]], merged)

    return schedule


@pytest.fixture(scope="module")
def schedulers(tmp_path_factory):
    """As pinned, and with our patches."""
    recipe = build_tools.load_recipe("aiter_mla", REPOSITORY)
    pinned = build_tools.fetch(recipe)
    trees = pinned, build_tools.apply_patches(recipe, pinned)[0]
    return [compiled(tree, tmp_path_factory.mktemp("scheduler")) for tree in trees]


def keys_of(schedule):
    return [(work.first_key, work.end_key) for work in schedule.works]


def has_short_split(schedule, tokens):
    """Whether a sequence's last split has under 4 keys, or fewer keys than query tokens."""
    splits = (work for work in schedule.works if work.partial >= 0)
    return any(w.end_key + w.keys_after - w.first_key < max(4, tokens) for w in splits)


def test_the_input_of_aiter_s_own_fix(schedulers):
    """One sequence of 33 keys, with 16 heads and 4 query tokens."""
    pinned, patched = (keys_of(schedule([33], 16, 4, MI350)) for schedule in schedulers)
    assert pinned == [(0, 16), (16, 32), (32, 33)]
    assert patched == [(0, 16), (16, 33)]


def test_with_128_heads_a_split_ended_before_it_started(schedulers):
    pinned, patched = (keys_of(schedule([33], 128, 4, MI350)) for schedule in schedulers)
    assert (32, 30) in pinned
    assert all(first < end for first, end in patched)


def test_the_smoke_cases_for_short_tails_would_meet_one_without_the_patch(schedulers):
    cases = [case for case in cases_of("aiter_mla") if "short_tails_fp8" in case.name]
    assert len(cases) == 4
    for case in cases:
        inputs, units = case.inputs(), MI300 if "gfx942" in case.name else MI350
        lengths, tokens = inputs["kv_indptr"].diff().tolist(), inputs["max_seqlen_q"]
        assert has_short_split(schedulers[0](lengths, inputs["q"].shape[1], tokens, units), tokens)


@given(
    shape=st.sampled_from([(16, 1), (16, 2), (16, 4), (64, 1), (128, 1), (128, 3), (128, 20)]),
    contexts=st.lists(st.integers(0, 80) | st.integers(0, 9000), min_size=1, max_size=40),
    units=st.sampled_from([3, 80, MI350, MI300]),
)
def test_each_token_gets_its_keys_once_and_no_split_is_short(schedulers, shape, contexts, units):
    heads, tokens = shape
    lengths, folded = [context + tokens for context in contexts], heads // 16 if heads < 128 else 1
    pinned, patched = (schedule(lengths, heads, tokens, units) for schedule in schedulers)
    assert not has_short_split(patched, tokens)
    assert patched == pinned or has_short_split(pinned, tokens)

    starts, tiles = [0, *itertools.accumulate(lengths)], defaultdict(list)
    for work in patched.works:
        tiles[work.sequence, work.first_token, work.end_token].append(work)
    covered = [token for _, first, end in tiles for token in range(first, end)]
    assert covered == list(range(len(lengths) * folded * tokens))
    for (sequence, first_token, end_token), works in tiles.items():
        start, end = starts[sequence // folded :][:2]
        later_tokens = (sequence + 1) * tokens - end_token
        assert [w.first_key for w in works] == [start, *(w.end_key for w in works[:-1])]
        assert works[-1].end_key == end - later_tokens
        assert patched.merged.get(first_token, [-1]) == [work.partial for work in works]
