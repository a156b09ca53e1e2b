"""Globs, archs and flags as `add` proposes them."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from build_tools import parse_targets
from build_tools._commands.add.flags import linked_libraries, translate
from build_tools._commands.add.fork_build import BuildPaths
from build_tools._commands.add.globs import Globs, as_globs
from build_tools._commands.add.grouping import archs_for, named_in_paths
from build_tools._recipe import values
from build_tools._util import globs as _globs

FORK_PATHS = BuildPaths(Path("/fork"), Path("/fork"))
PATHS = st.builds(
    lambda folders, name: "/".join([*folders, name]),
    st.lists(st.sampled_from("abc"), max_size=3),
    st.sampled_from(["x.cu", "y.cu", "z.cu", "x.cpp", "y.cpp"]),
)


@given(st.dictionaries(PATHS, st.sampled_from([True, True, True, False])))
def test_globs_match_exactly_the_files(tree):
    wanted = {path for path, is_wanted in tree.items() if is_wanted}
    globs = as_globs(wanted, tree)
    matched = {path for glob in globs.sources for path in _globs.matching(glob, tree)}
    assert matched - set(globs.exclude) == wanted
    assert len(globs) <= len(wanted)


def test_globs_are_as_narrow_as_they_can_be():
    wanted = [f"csrc/k/{folder}/{name}.cu" for folder in "abc" for name in "xy"]
    assert as_globs(wanted, [*wanted, "csrc/k/a/old.cu"]) == Globs(
        ("csrc/k/**/*.cu",), ("csrc/k/a/old.cu",)
    )
    assert as_globs(wanted[:1], wanted[:1]) == Globs(("csrc/k/a/x.cu",))


@pytest.mark.parametrize(
    ("path", "library", "proposed"),
    [
        ("csrc/sm90/a.cu", "80,90a,100a,103a", "sm_90a"),
        ("csrc/sm100/a.cu", "80,90a,100a,103a", "sm_100a sm_103a"),
        ("csrc/sm100/a_sm103.cu", "100a,103a", "sm_103a"),
        ("csrc/sm103/a.cu", "90a,100f", "sm_100f"),
        ("csrc/a_sm80.cu", "75,80,90a", "sm_80 sm_90a"),
        ("csrc/a_sm80.cu", "80,90", ""),
        ("csrc/sm100/a.cu", "90a", ""),
        ("csrc/smxx/plasm90/a.cu", "80,90a", ""),
    ],
)
def test_archs_from_a_path(path, library, proposed):
    assert list(archs_for(path, "cuda", parse_targets(library))) == proposed.split()


def test_archs_for_a_fork_that_names_them_only_in_folders():
    found = named_in_paths(["sm80/a.cu", "SM_90/b.cu", "sm999/c.cu"], "cuda", "13.2")
    assert list(map(str, found)) == ["sm_80", "sm_90a"]


def test_flags_are_sorted_into_keys():
    line = (
        "-I inc -isystem=/fork/sys -UA -D A=1 -DB -UB --std gnu++20 -g -maxrregcount 64 -ccbin cc"
    )
    settings = translate(line.split(), False, FORK_PATHS, [])
    assert (settings.include, settings.defines, settings.std) == (("inc", "sys"), ("A=1",), "c++20")
    assert settings.flags == ("-UB", "-maxrregcount=64")
    assert linked_libraries(["-lcuda", "-ltorch_python", "-L/x", "-l:libnvrtc.so.13"]) == (
        "cuda",
        "nvrtc",
    )


OPTIONS = ["-I", "-D", "-U", "-include", "-Xptxas", "-Xcompiler", "-gencode", "-arch", "-std", "-"]


@given(st.lists(st.tuples(st.sampled_from(OPTIONS), st.text('a=, ;"$/.', max_size=4)).map("".join)))
def test_any_command_line_gives_values_that_a_recipe_takes(words):
    settings = translate(words, True, FORK_PATHS, [], resplit=True)
    assert tuple(map(values.cuda_flag, settings.flags)) == settings.flags
    assert tuple(map(values.define, settings.defines)) == settings.defines
    assert all(settings.flags)
