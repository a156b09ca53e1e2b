"""What build scripts and binding macros say, read as text."""

import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from build_tools._commands.bump.drift.script_words import script_words
from build_tools._commands.bump.fork_build.lists import merged_list
from build_tools._cxx.macros import expanded
from build_tools._cxx.source import Source


@pytest.mark.parametrize(
    ("path", "text", "words"),
    [
        ("setup.py", 'f = ["-O3", "-Xptxas", "-v,-O2", "--threads", n]', ["-Xptxas=-O2"]),
        ("setup.py", 'f = [f"-DA={n}", "-DB=%d" % n, "-DC=" + s]', ["A={}", "B={}", "C={}"]),
        ("setup.py", 'subprocess.run(["git", "--init"]); x = "--fast" in sys.argv', []),
        ("setup.py", 'E(include_dirs=[root / "a" / "b"], libraries=["cuda"])', ["a/b", "cuda"]),
        ("setup.py", 'CppExtension("m", [os.path.join(d, "a.cc")])', ["m", "{}/a.cc"]),
        ("setup.py", 'print "Python 2"; f = ["-DA"]', ["A"]),
        ("build.sh", "mkdir -p x # -DNO\nfind -maxdepth 1; nvcc -DA=1 a.cu", ["A", "a.cu"]),
        ("CMakeLists.txt", "target_compile_features(a PUBLIC cxx_std_20)", ["c++20"]),
    ],
)
def test_words(path, text, words):
    assert [word.text for word, _ in script_words(path, text)] == words


PARTS = [
    "if(",
    "else()",
    "endif()",
    ")",
    "\n",
    "-D",
    "-std=",
    "'-I'",
    "a.cu",
    "x = ",
    "[",
    "]",
    '"',
]


@given(st.sampled_from(["setup.py", "a.cmake"]), st.lists(st.sampled_from(PARTS)).map("".join))
def test_any_text_can_be_read(path, text):
    assert all(isinstance(word.text, str) for word, _ in script_words(path, text))


MACROS = """\
#define NAME(f) m.def(#f, &f)
#define PASTE(a, b) NAME(a ## b)
#define MANY(n, ...) m.def(n, __VA_ARGS__)
#define ALL NAME(x); PASTE(y, z)
"""
USES = ["NAME(f);", "PASTE(p, 1);", 'MANY("a,)", g<1>, h(1, 2));', "ALL;", '"NAME(s)"', "NAME;"]


@settings(max_examples=10)
@given(st.lists(st.sampled_from(USES), min_size=3))
def test_macros_expand_as_in_the_preprocessor(uses):
    source = Source(MACROS + "\n".join(uses))
    theirs = subprocess.check_output(
        ["g++", "-E", "-P", "-xc++", "-"], input=source.text, text=True
    )
    ours = expanded(source, {directive.macro[0]: directive for directive in source.directives})
    assert "".join(ours.code.split()) == "".join(theirs.split())


def test_a_macro_that_uses_itself_ends():
    source = Source("#define A m.def(A, A)\nA")
    assert expanded(source, {"A": source.directives[0]}).code.count("m.def") > 1


ITEMS = st.lists(st.sampled_from("abcdef"), unique=True)


@given(ITEMS, ITEMS, ITEMS)
def test_a_merged_list_has_the_changes_of_both_sides(old, own, new):
    merged, _ = merged_list(old, own, new)
    assert sorted(merged) == sorted({*own, *new} - ({*old} - {*own}) - ({*old} - {*new}))
    assert merged_list(old, old, new) == (tuple(new), [])
    assert merged_list(old, own, old) == (tuple(own), [])
