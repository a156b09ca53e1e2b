"""Errors are read from a real gcc's output, at the lines where they were planted."""

import subprocess

from hypothesis import given, settings
from hypothesis import strategies as st

from build_tools._toolchains.compiler_errors import compiler_errors

from helpers import write_files

SYSTEM_HEADER = """namespace lib {}
template <int N> int refuses() { static_assert(N < 0, "no"); return 0; }
#define USES(name) int name = lib::gone;
"""
# Each line's text, and whether it is wrong.
LINES = {
    "int a{n};": False,
    '#warning "b{n}.cpp:9:1: error: only words"': False,
    "int c{n} = lib::absent{n};": True,
    "int d{n} = refuses<{n}>();": True,
    "USES(e{n})": True,
    '#error "f{n}.cpp:9: warning: only words"': True,
}


def errors_of(folder, unit, files):
    write_files(folder, files)
    command = ["g++", "-fsyntax-only", "-Ilib", unit]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    return compiler_errors(done.stderr, unit, lambda path: path.startswith("own/"))


@settings(max_examples=30)
@given(
    st.lists(st.sampled_from(list(LINES)), max_size=8),
    st.sampled_from(["own/a.cpp", "own/a b (1).cpp", "own/ä/error.cpp"]),
)
def test_each_planted_error_is_found_at_its_own_line(tmp_path, lines, unit):
    text = "#include <lib.h>\n" + "".join(f"{t.format(n=n)}\n" for n, t in enumerate(lines))
    errors = errors_of(tmp_path, unit, {unit: text, "lib/lib.h": SYSTEM_HEADER})
    planted = [(unit, number) for number, line in enumerate(lines, start=2) if LINES[line]]
    assert sorted((error.path, error.line) for error in errors) == planted


def test_a_header_that_a_library_misses_is_put_at_the_include(tmp_path):
    files = {"own/a.cpp": "\n#include <lib.h>\n", "lib/lib.h": "#include <far/away.h>\n"}
    [error] = errors_of(tmp_path, "own/a.cpp", files)
    assert (error.path, error.line, error.missing_header) == ("own/a.cpp", 2, "far/away.h")


def test_the_marked_name_has_its_namespaces(tmp_path):
    [error] = errors_of(tmp_path, "own/a.cpp", {"own/a.cpp": "namespace a {}\n\tint x = a::b::c;"})
    assert error.marked == "a::b::c"


@given(st.lists(st.sampled_from(["a.cu", ":1", "(2)", ": ", "error", "^", " ", "\n", "note"])))
def test_any_output_can_be_read(pieces):
    errors = compiler_errors("".join(pieces), "unit.cu", lambda path: path == "a.cu")
    assert {error.path for error in errors} <= {"a.cu", "unit.cu"}
