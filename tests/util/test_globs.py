import fnmatch
import glob

import pytest
from hypothesis import given
from hypothesis import strategies as st

from build_tools._util import globs as _globs

from helpers import write_files

PATHS = ["a.cu", "b.cpp", "a/a.cu", "a/b/ab.cu", "a/b/b.cpp", "b/a.cu", "ab/b/a/b.cu"]
SEGMENTS = st.sampled_from(["a", "b", "*", "**", "?", "[ab]", "[!a]*", "[a-b]*"])
NAMES = st.sampled_from(["*.cu", "a.*", "*", "?b.cu", "*.c[up]*", "**"])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_files(tmp_path_factory.mktemp("globs"), dict.fromkeys(PATHS, ""))


@given(st.lists(SEGMENTS, max_size=4), NAMES)
def test_matches_what_the_standard_library_does(folder, segments, name):
    pattern = "/".join([*segments, name])
    found = set(glob.glob(pattern, root_dir=folder, recursive=True))  # noqa: PTH207
    assert set(_globs.matching(pattern, PATHS)) == found & set(PATHS)


@given(st.lists(SEGMENTS, min_size=1, max_size=4), st.sampled_from(PATHS))
def test_no_folder_is_skipped_that_holds_a_match(segments, path):
    pattern, parts = "/".join(segments), path.split("/")
    above = ["/".join(parts[:depth]) for depth in range(1, len(parts))]
    enters = all(_globs.may_match_below(pattern, folder) for folder in above)
    assert enters or not _globs.covers(pattern, path)


@given(st.text("ab*?[]!-^\\/.+("))
def test_any_pattern_is_usable(pattern):
    assert set(_globs.matching(pattern, PATHS)) <= set(PATHS)


@given(st.text("ab*?", max_size=10), st.text("ab", min_size=1, max_size=8))
def test_a_name_matches_as_in_fnmatch(pattern, name):
    assert bool(_globs.matching(pattern, [name])) == fnmatch.fnmatchcase(name, pattern)


def test_many_wildcards_do_not_backtrack():
    """Trying every way to share the name out among the stars would never end."""
    name, deep = "a" * 250, "a/" * 120
    assert _globs.matching("*a" * 40 + "*b", [name, name + "b"]) == [name + "b"]
    assert _globs.matching("**/*a*/" * 40 + "b", [deep + "a", deep + "b"]) == [deep + "b"]
    assert not _globs.covers("*a" * 40 + "*b", name + "/file")
    assert not _globs.may_match_below("*a" * 40 + "*b/file", name)
