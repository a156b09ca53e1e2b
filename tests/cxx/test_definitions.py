"""Reading C++ well enough to say which file defines a function."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import build_tools
from build_tools._cxx.definitions import DefinitionFinder, Function


def likelihood(workspace, name, code, header=""):
    workspace.write_fork({"csrc/k.cpp": code, "csrc/impl.h": header})
    finder = DefinitionFinder(build_tools.plan(workspace.load()).sources)
    return finder.likelihood(Function("", name), "csrc/k.cpp", ())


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
    assert any(likelihood(workspace, name, code))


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
    assert not any(likelihood(workspace, name, code))


def test_own_text_and_template_arguments_raise_the_likelihood(workspace):
    template = "template <int N> void run() {}"
    scores = [
        likelihood(workspace, "run<128>", f'#include "impl.h"\n{code}', template)
        for code in ("", "template void run<64>();", "template void run<128>();")
    ]
    assert (0, 0) < scores[0] < scores[1] < scores[2]


@given(st.lists(st.sampled_from([*'(){}<>;:"\\\n ', "run", "template", "//", "/*", "*/"])))
def test_any_text_can_be_read(workspace, tokens):
    assert "run" in tokens or not any(likelihood(workspace, "run", "".join(tokens)))
    assert likelihood(workspace, "run", "".join(tokens)) >= (0, 0)
