"""Globs, archs and flags as `add` proposes them."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import build_tools
from build_tools import parse_targets
from build_tools._commands.add.flags import translate
from build_tools._commands.add.fork_build import BuildPaths
from build_tools._commands.add.globs import Globs, as_globs
from build_tools._commands.add.grouping import archs_for, named_in_paths
from build_tools._commands.add.linking import linked_libraries
from build_tools._recipe import values
from build_tools._util import globs as _globs

from helpers.adding import setup_py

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


def cuda_fork(**extensions):
    """Each extension has its sources, and the archs of its flags."""
    listed = (
        f'CUDAExtension("demo.{name}", {sources}, extra_compile_args={{"nvcc": '
        f"{[f'-gencode=arch=compute_{arch},code=sm_{arch}' for arch in archs]}}})"
        for name, (sources, archs) in extensions.items()
    )
    files = {path: "" for sources, _ in extensions.values() for path in sources}
    return files | {"demo/__init__.py": "", "setup.py": setup_py(", ".join(listed))}


def planned(adding, arch=None):
    plan = build_tools.plan(adding.recipe, build_tools.Options(arch=arch))
    return {unit.source: " ".join(map(str, unit.archs)) for unit in plan.units}


@pytest.mark.parametrize("of_fork", [[], ["90a"], ["90a", "100a"]], ids=str)
def test_a_unit_keeps_an_arch_that_was_not_asked_for(adding, of_fork):
    adding.add(cuda_fork(_C=(["api.cpp", "sm90/a.cu", "sm100/b.cu"], of_fork)), "--arch", "9.0a")
    assert planned(adding) == {"api.cpp": "", "sm90/a.cu": "sm_90a"}
    assert planned(adding, "10.0a") == {"api.cpp": "", "sm100/b.cu": "sm_100a"}


def test_a_unit_for_later_gpus_is_left_out_of_an_older_build(adding):
    adding.add(cuda_fork(_C=(["a.cu", "b_sm80.cu"], [])), "--arch", "7.5")
    assert planned(adding) == {"a.cu": "sm_75"}
    assert planned(adding, "9.0") == {"a.cu": "sm_90", "b_sm80.cu": "sm_90"}


def test_the_forks_own_flags_outrank_a_path(adding):
    adding.add(cuda_fork(_C=(["sm100/guarded.cu"], ["90"])))
    assert planned(adding) == {"sm100/guarded.cu": "sm_90"}


@pytest.mark.parametrize("options", [(), ("--arch", "8.0")], ids=str)
def test_each_extension_keeps_its_own_archs(adding, options):
    files = cuda_fork(_a=(["a.cu"], ["80", "90a"]), _b=(["b.cpp", "b.cu"], ["90a"]))
    adding.add(files, *options)
    assert planned(adding, "8.0") == {"a.cu": "sm_80", "b.cpp": ""}
    assert planned(adding, "9.0a") == {"a.cu": "sm_90a", "b.cpp": "", "b.cu": "sm_90a"}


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
