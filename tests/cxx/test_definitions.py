"""Reading C++ well enough to say which file defines a function."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import build_tools
from build_tools._cxx.definitions import DefinitionFinder, Function


def best_unit(workspace, name, *codes, header=""):
    """The position of the code that most likely defines the function, counted from 1."""
    units = {f"csrc/k{n}.cpp": code for n, code in enumerate(codes, start=1)}
    workspace.write_fork({**units, "csrc/impl.h": header})
    finder = DefinitionFinder(build_tools.plan(workspace.load()).sources)
    found = finder.best_unit(Function("", name), dict.fromkeys(units, ()))
    return found and [*units].index(found) + 1


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("run", "void run(int a,\n std::function<void(int)> b) {}"),
        ("run", 'extern "C" auto run() noexcept -> int\r\n{ return 1; }'),
        ("sm100::run[abi:cxx11]", "namespace sm100 { std::string run() { return {}; } }"),
        ("ns::Impl::run", "namespace ns { void Impl::run() const {} }"),
        ("ns::Impl::Impl", "ns::Impl::Impl(int a) : a_(a) {}"),
        ("run<a::b<1>, (Mode)2>", "template void run<a::b<1>, Mode::B>(Params&);"),
        ("run<1>", "#define MAKE(N) \\\n template void run<N>(int);\nMAKE(1)"),
        ("run<1>", "template <> void run<1>() {}"),
    ],
)
def test_definitions_are_found(workspace, name, code):
    assert best_unit(workspace, name, code)


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("run", "void run();\nvoid other() { run(); if (run()) {} }"),
        ("run", '// void run() {}\n/* run() { */ auto s = "run() {";'),
        ("run", "void rerun() {} void run_all() {}"),
        ("run", "int x = a ? run() : other();"),
        ("run<1>", "template <int N> void run(); extern template void run<1>();"),
        ("run<1>", "void f() { impl.template run<1>(); }"),
        ("sm90::run", "namespace sm100 { void run() {} }"),
    ],
)
def test_mentions_are_not_definitions(workspace, name, code):
    assert not best_unit(workspace, name, code)


def test_own_text_and_template_arguments_raise_the_likelihood(workspace):
    template = "template <int N> void run() {}"
    endings = ("", "template void run<64>();", "template void run<128>();")
    codes = [f'#include "impl.h"\n{code}' for code in endings]
    found = [best_unit(workspace, "run<128>", *codes[:n], header=template) for n in (1, 2, 3)]
    assert found == [1, 2, 3]


def test_a_namespace_may_be_a_macro_from_another_header(workspace):
    code = '#include "impl.h"\nnamespace OWN_SPACE { void run() {} }'
    header = "#define OWN_SPACE flash\n#define UNUSED other\n"
    assert best_unit(workspace, "flash::run", code, header=header)
    assert not best_unit(workspace, "other::run", code, header=header)


@given(st.lists(st.sampled_from([*'(){}<>;:"\\\n ', "run", "template", "//", "/*", "*/"])))
def test_any_text_can_be_read(workspace, tokens):
    found = best_unit(workspace, "run", "".join(tokens))
    assert found is None or (found == 1 and "run" in tokens)
