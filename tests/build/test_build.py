"""Real builds of a small CPU fork."""

import base64
import csv
import hashlib
import platform

import pytest

from helpers import snapshot
from helpers.git import Repository
from helpers.wheels import output_of
from helpers.workspace import ANSWER, API, FORK

CALL = "import demo; print(demo.answer())"
PATCH = "--- a/csrc/answer.cpp\n+++ b/csrc/answer.cpp\n@@ -2,3 +2,3 @@\n{}"
PATCH = PATCH.format(" int answer() {{\n-  return 42;\n+  return {};\n }}\n")


def binding(body, before=""):
    return f"#include <torch/extension.h>\n{before}\nPYBIND11_MODULE(_C, m) {{ {body} }}\n"


def test_wheel_from_a_git_fork(warm, cache):
    fork = Repository(warm.fork, {"third/x/LICENSE.txt": "Theirs.", "demo/a, b.txt": ""})
    warm.recipe(
        source={"git": "../../fork", "commit": fork.head},
        wheel={"dependencies": ["einops>=0.7"], "license": "mit"},
    )
    warm.write({"kernels/demo/python/demo/extra.py": "VALUE = 1"})
    warm.patch(PATCH.format(43))
    wheel = warm.build()

    assert warm.wheels == [f"demo-1.0-py3-none-manylinux_2_28_{platform.machine()}.whl"]
    assert wheel.python(CALL + "; import demo.extra", forked=False) == "43"
    info = wheel.site / "demo-1.0.dist-info"
    metadata = (info / "METADATA").read_text()
    assert "Requires-Dist: torch>=2.10.0a0\nRequires-Dist: einops>=0.7" in metadata
    assert f"Tag: py3-none-manylinux_2_28_{platform.machine()}\n" in (info / "WHEEL").read_text()
    assert set(snapshot(info / "licenses/upstream")) == {"LICENSE", "third/x/LICENSE.txt"}

    rows = list(csv.reader((info / "RECORD").read_text().splitlines()))
    assert [row[0] for row in rows] == wheel.names
    for name, digest, _ in rows[:-1]:
        actual = hashlib.sha256((wheel.site / name).read_bytes()).digest()
        assert digest == "sha256=" + base64.urlsafe_b64encode(actual).decode().rstrip("=")

    assert wheel.record["source"] == {"commit": fork.head}
    assert wheel.record["patches"][0]["status"] == "applied"
    assert any("gxx_impl" in name for name in wheel.record["toolchain"]["packages"])
    assert wheel.unstable_imports == []
    assert not [name for name in wheel.imports if "GLIBCXX" in name]
    assert "PATH" not in output_of("readelf", "-d", wheel.library)
    for content in (*snapshot(wheel.site).values(), warm.lock_path.read_bytes()):
        assert str(cache.parent).encode() not in content


def test_rebuild_gives_the_same_wheel_and_follows_an_edited_patch(warm):
    warm.patch(PATCH.format(43))
    first = warm.build().path.read_bytes()
    assert warm.build("--locked", "--offline").path.read_bytes() == first
    assert "] csrc/answer.cpp" not in warm.last.err
    warm.patch(PATCH.format(44))
    assert warm.build().python(CALL) == "44"
    assert "csrc/api.cpp" not in warm.last.err
    assert (warm.fork / "csrc/answer.cpp").read_text() == ANSWER


def test_locked_refuses_each_kind_of_drift(warm):
    assert warm.run("build", "--locked").refused(1, "no ", "kernel.lock")
    warm.build("--out", warm.root / "elsewhere")
    lock = warm.lock_path.read_text()

    warm.write_fork({"csrc/new.cpp": ""})
    assert warm.run("build", "--locked").refused(1, "units: added csrc/new.cpp", "tree_sha256")
    warm.write_fork({"csrc/new.cpp": None})
    warm.recipe(toolchain={"gcc": "14"})
    assert warm.run("build", "--locked").refused(1, "toolchains")
    warm.recipe()
    warm.lock_path.write_text(lock.replace("answer() -> int", "answer() -> float"))
    assert warm.run("build", "--locked").refused(1, "added kw_demo___C::answer() -> int")
    warm.lock_path.write_text(lock)
    warm.patch(PATCH.format(43))
    assert warm.run("build", "--locked").refused(1, "patches: added 0001-change.patch")
    assert (warm.wheels, warm.lock_path.read_text()) == ([], lock)

    warm.build()
    assert warm.last.json["wheels"][0]["lock_changes"] == ["patches: added 0001-change.patch"]


def test_define_reaches_the_compiler_as_text(warm, monkeypatch):
    text = r"a;b $(touch x) `y` ${Z} $<1:w> \"é\" [,"
    monkeypatch.setenv("CXXFLAGS", "-DFROM_ENVIRONMENT")
    guard = "#ifdef FROM_ENVIRONMENT\n#error\n#endif"
    warm.write_fork({"csrc/api.cpp": binding('m.attr("TEXT") = TEXT; m.def("f", [] {});', guard)})
    warm.recipe(library={"defines": ["TEXT=1", f'TEXT="{text}"']})
    assert warm.build().record["attributes"]["TEXT"] == text.replace('\\"', '"')


def test_odd_file_names_links_and_c_units(warm):
    code = '#include "one/once.h"\n#include "two/once.h"\nextern "C" int in_c();\n'
    warm.write_fork(
        {
            "csrc/answer.cpp": None,
            "csrc/thé answer.cpp": code + "int answer() { return in_c() + Once::n; }",
            "csrc/one/once.h": "#pragma once\nstruct Once { enum { n = 2 }; };",
            "csrc/plain.c": "int in_c(void) { int class = 40; return class; }",
        }
    )
    (warm.fork / "csrc/two").symlink_to("one")
    warm.recipe(units=[{"sources": ["csrc/*.c*"]}])
    assert warm.build().python(CALL) == "42"


def test_compile_error_shows_the_first_real_error_and_the_log(warm):
    warm.write_fork({"csrc/answer.cpp": "#warning noise\nint answer() { return first + second; }"})
    warm.recipe(library={"cxx_flags": ["-Wno-error=cpp"]})
    result = warm.run("build")
    assert result.refused(1, "\ncsrc/answer.cpp:2:23: error: 'first' was not declared")
    assert "noise" not in result.err
    assert "error: 'second'" not in result.err
    with open(result.err.rpartition("Full log: ")[2].strip()) as log:  # noqa: PTH123
        assert "'second' was not declared" in log.read()
    assert (warm.wheels, warm.lock_path.exists()) == ([], False)


@pytest.mark.parametrize(
    ("code", "named"),
    [
        ("#include <ATen/native/Resize.h>", "ATen/native/Resize.h"),
        ("#include <c10/util/BFloat16-math.h>", "BFloat16-math.h"),
        ("#include <ATen/NestedTensorImpl.h>\nauto f = at::NestedTensorImpl();", "not a member"),
        ("auto f(at::Tensor x) { return x.grad_fn(); }", "grad_fn"),
        ('TORCH_LIBRARY(x, m) { m.def("f", [](std::map<int, int>) {}); }', "cannot pass"),
        ("#include <c10/cuda/CUDAGuard.h>", "backend is not cuda"),
    ],
)
def test_what_the_bridge_lacks_fails_by_name(warm, code, named):
    warm.write_fork({"csrc/more.cpp": f"#include <torch/extension.h>\n{code}\n"})
    result = warm.run("build")
    assert result.refused(1, named)
    assert "bridge" in result.err.partition("failed:")[2]


def test_callee_that_is_not_compiled_is_named_with_its_file(warm):
    warm.write_fork({"csrc/decoy.cpp": "int answer(); int twice() { return 2 * answer(); }"})
    warm.recipe(units=[{"sources": ["csrc/api.cpp"]}])
    assert warm.run("build").refused(1, "undefined symbol answer()", "csrc/answer.cpp defines it")
    warm.write_fork({"csrc/answer.cpp": "int answer(int) { return 42; }"})
    warm.recipe()
    assert warm.run("build").refused(1, "csrc/answer.cpp is compiled", "not this signature")
    assert warm.wheels == []


def test_feature_that_is_off_raises_by_name(warm):
    hidden = "#define NAME(a, b) a##b\nint NAME(pas, ted)() { return 1; }"
    api = binding('m.def("answer", &answer); m.def("pasted", &pasted);', "int answer(), pasted();")
    warm.write_fork({"csrc/api.cpp": api, "csrc/hidden.cpp": hidden})
    optional = {"sources": ["csrc/answer.cpp", "csrc/hidden.cpp"], "feature": "slow"}
    warm.recipe(units=[{"sources": ["csrc/api.cpp"]}, optional], features={"slow": {}})
    assert warm.run("build").refused(1, "undefined symbol pasted()", "`provides`")
    optional["provides"] = ["past*"]
    warm.recipe(units=[{"sources": ["csrc/api.cpp"]}, optional], features={"slow": {}})
    assert warm.build().error_of(CALL) == (
        "RuntimeError demo 1.0 was built without the feature 'slow', which has answer; "
        "rebuild it with `--feature slow`."
    )
    assert warm.build("--feature", "slow", "--locked").python(CALL) == "42"


def test_left_out_unit_may_hold_bindings(warm):
    more = '#include <torch/extension.h>\nvoid more(py::module_& m) { m.def("extra", [] {}); }'
    api = binding('m.def("answer", &answer); more(m);', "int answer(); void more(py::module_&);")
    warm.write_fork({"csrc/api.cpp": api, "csrc/more.cpp": more})
    units = [{"sources": ["csrc/a*.cpp"]}, {"sources": ["csrc/more.cpp"], "feature": "more"}]
    warm.recipe(units=units, features={"more": {}}, operators={"extra": {}})
    assert warm.build().error_of(CALL + "; demo._C.extra") == (
        "42\nAttributeError module 'demo._C' has no attribute 'extra'. "
        "Some bindings were left out of this wheel because the feature 'more' is off."
    )
    assert "warning" in warm.last.err


def test_patch_whose_lines_do_not_compile_has_no_effect(warm):
    header = "#ifdef SM80\nconstexpr int n = 1;\n#else\nconstexpr int n = 2;\n#endif\n"
    answer = '#include "n.h"\n#include <cassert>\nint answer() { return n; }'
    warm.write_fork({"csrc/n.h": header, "csrc/unused.h": "a\n", "csrc/answer.cpp": answer})
    diff = "--- a/csrc/{0}\n+++ b/csrc/{0}\n{1}"
    dead = "@@ -1,3 +1,3 @@\n #ifdef SM80\n-constexpr int n = 1;\n+constexpr int n = 5;\n #else\n"
    live = "@@ -4,2 +4,2 @@\n-constexpr int n = 2;\n+constexpr int n = 6;\n #endif\n"
    warm.patch(diff.format("n.h", dead), "1.patch")
    warm.patch(diff.format("n.h", live), "2.patch")
    warm.patch(diff.format("unused.h", "@@ -1 +1 @@\n-a\n+b\n"), "3.patch")
    statuses = [patch["status"] for patch in warm.build().record["patches"]]
    assert statuses == ["no-effect", "applied", "no-effect"]
    assert "patch 1.patch: no-effect" in warm.last.err


def test_a_patchs_effect_is_checked_again_only_if_a_file_that_either_side_reads_changes(warm):
    answer = '#include "old.h"\nint answer() { return 1; }\n'
    warm.write_fork({"csrc/old.h": "// empty\n", "csrc/answer.cpp": answer, "notes.txt": "a"})
    hunk = '@@ -1,2 +1 @@\n-#include "old.h"\n int answer() { return 1; }\n'
    warm.patch(f"--- a/csrc/answer.cpp\n+++ b/csrc/answer.cpp\n{hunk}", "1.patch")
    for edits, status, runs in (
        ({"notes.txt": "b"}, "no-effect", 2),
        ({"csrc/old.h": "int old;\n"}, "applied", 1),
        ({"notes.txt": "c"}, "applied", 0),
    ):
        warm.write_fork(edits)
        assert warm.build("-v").record["patches"][0]["status"] == status
        assert warm.last.err.count("-D__LINE__=0") == runs


def test_fork_without_bindings_takes_a_libtorch_only_unit(warm):
    warm.recipe(units=[{"sources": ["csrc/answer.cpp"]}])
    assert warm.run("build").refused(1, "defines no operator", "binding")
    unit = """
#include <torch/csrc/stable/library.h>
int answer();
static int64_t plus(int64_t n) { return answer() + n; }
STABLE_TORCH_LIBRARY(own, m) { m.def("answer(int n) -> int"); }
STABLE_TORCH_LIBRARY_IMPL(own, CompositeExplicitAutograd, m) { m.impl("answer", TORCH_BOX(&plus)); }
"""
    warm.write({"kernels/demo/binding/ops.cpp": unit})
    assert warm.build().python("import demo; print(demo.answer(1))") == "43"
    assert "own::answer(int n) -> int" in warm.lock_path.read_text()


def test_recipe_declares_names_and_writes(warm):
    body = 'm.def("fill", [](const at::Tensor& t, int n) { *t.data_ptr<float>() = n; });'
    warm.write_fork({"csrc/api.cpp": binding(body)})
    warm.recipe(operators={"fil": {}})
    assert warm.run("build").refused(2, "operators.fil", "Did you mean 'fill'")
    warm.recipe(operators={"fill": {"arguments": ["out", "n"], "mutates": ["out"]}})
    program = """
import demo, torch
def step(x):
    y = x + 1
    demo.fill(out=y, n=7)
    return y * 2
print(torch.compile(step, backend="aot_eager", fullgraph=True)(torch.zeros(2)).tolist())
"""
    assert warm.build().python(program) == "[14.0, 2.0]"


def test_library_that_cannot_load_fails_the_build(warm):
    crash = '#include <stdexcept>\nstatic int x = (throw std::runtime_error("at load"), 0);'
    warm.write_fork({"csrc/crash.cpp": crash})
    assert warm.run("build").refused(1, "does not load", "at load")


def test_loader(warm, wheel_of):
    warm.write_fork(FORK | {"csrc/api.cpp": API.replace('"answer"', '"rms_norm"')})
    wheel = warm.build()
    both = """
import sys, torch, demo, demo_kernels
for name in [name for name in sys.modules if name.startswith("demo")]:
    del sys.modules[name]
import demo, demo_kernels
print(demo.rms_norm(), demo_kernels.rms_norm(torch.ones(1), eps=0).item())
"""
    assert wheel.python(both, wheel_of("example", "demo_kernels")) == "42 1.0"
    assert wheel.error_of("import torch; torch.__version__ = '2.9.1'; import demo") == (
        "ImportError demo 1.0 needs torch 2.10 or newer, but this is torch 2.9.1."
    )
    wheel.library.write_bytes(b"")
    assert wheel.error_of("import demo").startswith("ImportError demo 1.0 cannot load its library")
