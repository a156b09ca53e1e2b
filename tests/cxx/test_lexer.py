"""Comments, literals and line numbers, compared with gcc's preprocessor."""

import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from build_tools._cxx.bindings import read_bindings
from build_tools._cxx.conditions import Macros
from build_tools._cxx.declarations import functions, without_instantiations
from build_tools._cxx.source import Source

PARTS = [
    *("\n", "\\\n", "/", "*", "__LINE__", "__LINE__", "__LI\\\nNE__\n", "1'000", "0xA'B'C"),
    *("// __LINE__ ' \" /*\n", "// \\\n__LINE__\n", '/* __LINE__ " \n // */', "/\\\n* __LINE__ */"),
    *("'\"'", "'\\''", "'\\\\'", "u8'a'", "'/*'", '"// __LINE__"', '"\\" /*"', '"a\\\n__LINE__"'),
    *('R"(" __LINE__\n/*)"', 'u8R"x()" __LINE__ )x"'),
]


@given(st.lists(st.sampled_from(PARTS), max_size=30), st.sampled_from(["\n", "\r\n"]))
def test_names_are_on_the_lines_where_gcc_sees_them(parts, newline):
    content = b"\xef\xbb\xbf/* \xe9 */" + " ".join([*parts, "\n"]).replace("\n", newline).encode()
    output = subprocess.check_output(["g++", "-E", "-P", "-w", "-xc++", "-"], input=content)
    expected = [int(word) for word in output.split() if word.isdigit()]
    assert [name.line for name in Source(content).names("__LINE__")] == expected


def test_a_macro_s_body_has_no_comments_or_splices():
    source = Source('#define A 1 /* a\n */ + \\\n 2 // b\n#define F(x) "//" x\n')
    bodies = {name: body.split() for name, body in source.macros.items()}
    assert bodies == {"A": ["1", "+", "2"], "F": ['"//"', "x"]}


@pytest.mark.parametrize(
    "body",
    [
        "{" * 3000 + "}" * 3000,
        "(" * 3000 + "1" + ")" * 3000,
        "t" + ".view(1)" * 500,
        "\n#if 1\n" * 3000 + "#endif\n" * 3000,
        "\n#if " + "!" * 3000 + "1\n#endif\n",
        'auto s = "' + "\\x00" * 20_000 + '"',
    ],
    ids=["blocks", "parentheses", "calls", "branches", "condition", "string"],
)
def test_deep_and_long_code_is_read(body):
    source = Source(f'#include <a>\nvoid f(Tensor t) {{ {body}; m.def("f", &f); }}\n')
    assert {function.name for function in functions(source)} == {"f"}
    assert read_bindings({"a": source})["f"][0].signature == "f(Tensor t) -> void"
    assert len(list(Macros().live(source))) == len(source.directives)


@pytest.mark.parametrize(
    "code",
    [
        "API const std::vector<at::Tensor>& f(int a, Options b = {}) {}",
        "template MACRO void f<1>(int a, Options b);",
        "struct f { HOST_DEVICE constexpr f(int a, Options b) : a_(a) {} };",
        "__global__ __cluster_dims__(C::N, 1) __launch_bounds__(1) void f(int a, Options b) {}",
        "void f(int a, Options b) {\n CHECK(a < 1, return false);\n for (; i < n - m; ++i) {}\n}",
        "void g() {\n CHECK(x, return false);\n#if A\n{\n#else\n{\n#endif\n}\n}\n"
        "void f(int a, Options b) {\n}",
    ],
)
def test_unknown_macros_do_not_hide_a_definition(code):
    found = {f.parameters for f in functions(Source(code)) if f.name == "f" and f.is_definition}
    assert found == {(("int", "a"), ("Options", "b"))}


@pytest.mark.parametrize(
    ("code", "is_plain"),
    [
        ("template class A<1>;", True),
        ("using a::b; template MACRO void f<Config{1, 2}>(int);", True),
        ("extern template void f<1>();", False),
        ("template void f<1>(); INSTANTIATE(2)", False),
        ("template void f<1>(); namespace a { int n; }", False),
        ("#define N 1\ntemplate void f<N>();", False),
        ("#include NAME\ntemplate void f<1>();", False),
    ],
)
def test_only_plain_instantiations_can_be_joined(code, is_plain):
    assert bool(without_instantiations(Source(f'#include "k.h"\n{code}\n'))) == is_plain
