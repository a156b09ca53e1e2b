"""The ABI that `add` chooses, and what it says, after it has run real compilers.

The units include as little as they can, since each header costs seconds.
"""

import os
from pathlib import Path

import pytest
import torch

from build_tools._commands.add.obstacles import comes_with_torch

from helpers import write_files
from helpers.adding import SIMPLE, setup_py

RELEASE = torch.__version__.partition("+")[0]
# The provisioned libtorch is a large download, and this machine has a torch.
SYSTEM = ("--toolchain", "system")
FINE = "int fine() { return 1; }\n"
ITERATES = "#include <ATen/native/TensorIterator.h>\nat::TensorIteratorConfig config;\n"
# Only torch's real headers have this, and it is quick to compile.
TIED = "#include <c10/util/ThreadLocal.h>\n\nc10::ThreadLocal<int>* counter;\n"
MISSES = """#include <torch/extension.h>
#include "helper.h"
// at::TensorIteratorBase is only spoken of
#define ITERATOR(name) at::Tensor##name
ITERATOR(Iterator) hidden_by_a_macro();
struct Square : torch::autograd::Function<Square> {};
void f() { py::vectorize(f); }
"""
HELPER = "template <class T>\nvoid hook(T x) { x.register_hook(0); }\n"
HELPER += "template void hook(at::Tensor);\n"


def fork(**units):
    """`a_cpp="…"` is the file csrc/a.cpp."""
    files = {"csrc/" + ".".join(name.rsplit("_", 1)): text for name, text in units.items()}
    sources = [path for path in files if not path.endswith(".h")]
    kind = "CUDAExtension" if any(path.endswith(".cu") for path in sources) else "CppExtension"
    return files | {"demo/__init__.py": "", "setup.py": setup_py(f'{kind}("demo._C", {sources})')}


def places(found, key):
    return [(item["path"], item["line"], item[key]) for item in found]


def test_without_the_compiler_nothing_is_claimed(adding):
    report = adding.add(SIMPLE | {"csrc/answer.cpp": ITERATES}, "--dry-run")
    assert (report["abi"], report["verdict"], report["obstacles"]) == ("stable", "not checked", [])
    assert "not checked: The fork was not checked" in adding.run().out
    assert "# The fork was not checked against the stable ABI" in adding.recipe.path.read_text()


def test_offline_with_no_toolchain_is_not_checked(adding, empty_cache):
    report = adding.add(fork(a_cpp=ITERATES), "--offline", check=True)
    assert report["verdict"] == "not checked"
    assert "the toolchain is not in the cache" in report["reason"]


def test_a_cache_that_compilers_cannot_use_is_not_checked(adding, tmp_path):
    report = adding.add(fork(a_cpp=FINE), "--offline", "--cache", tmp_path / "a,b", check=True)
    assert (report["verdict"], "contains ','" in report["reason"]) == ("not checked", True)


def test_a_pass_is_remembered_until_any_file_changes(adding):
    optional = '#if __has_include("late.h")\n#error late\n#endif\n'
    adding.write(fork(a_cpp=optional + "int remembered;\n"))
    runs = [adding.run("--dry-run", "-v", check=True) for _ in range(2)]
    assert [(run.code, "-fsyntax-only" in run.err) for run in runs] == [(0, True), (0, False)]
    assert "# The compiler's front end passes 1 unit with the stable ABI.\n" in runs[1].out
    report = adding.add({"csrc/late.h": ""}, "--abi", "stable", check=True, code=1)
    assert places(report["errors"], "message") == [("csrc/a.cpp", 2, "#error late")]


def test_with_the_stable_abi_every_gap_is_named_with_file_and_line(adding):
    files = fork(a_cpp=MISSES, b_cpp=ITERATES, c_cpp="int x = typo;\n", helper_h=HELPER)
    report = adding.add(files, "--abi", "stable", check=True, code=1)
    assert places(report["obstacles"], "api") == [
        ("csrc/a.cpp", 4, "at::TensorIterator"),
        ("csrc/a.cpp", 6, "torch::autograd::Function"),
        ("csrc/a.cpp", 7, "py::vectorize"),
        ("csrc/b.cpp", 1, "<ATen/native/TensorIterator.h>"),
        ("csrc/helper.h", 2, "Tensor::register_hook"),
    ]
    assert [o["api"] for o in report["obstacles"] if o["needs_python"]] == ["py::vectorize"]
    typo = ("csrc/c.cpp", 1, "'typo' was not declared in this scope")
    assert typo in places(report["errors"], "message")


def test_libtorch_is_chosen_if_only_the_real_headers_pass(adding):
    adding.write(fork(a_cpp=FINE, b_cpp=TIED))
    result = adding.run(*SYSTEM, check=True)
    assert (result.code, adding.recipe.torch_requirement) == (0, f"torch=={RELEASE}")
    assert (
        "passed: The stable ABI is not enough for csrc/b.cpp. "
        f"The compiler's front end passes 2 units with the headers of torch {RELEASE}."
    ) in result.out
    assert "# csrc/b.cpp:1: <c10/util/ThreadLocal.h>\n[library]" in adding.recipe.path.read_text()


def test_a_gap_that_names_no_api_also_leads_to_libtorch(adding):
    unit = "#ifndef KERNEL_WHEELS_LIBTORCH\n#error real headers only\n#endif\n"
    report = adding.add(fork(a_cpp=unit), *SYSTEM, check=True)
    assert (report["abi"], report["verdict"]) == ("libtorch", "passed")
    assert places(report["obstacles"], "api") == [("csrc/a.cpp", 2, "#error real headers only")]


def test_a_libtorch_that_cannot_be_had_is_not_checked(adding):
    report = adding.add(fork(a_cpp=TIED), *SYSTEM, "--torch", "2.10.99", check=True)
    assert (report["abi"], report["verdict"]) == ("libtorch", "not checked")
    assert "not checked against the headers of torch 2.10.99" in report["reason"]


@pytest.mark.parametrize(
    ("other", "abi", "gaps"),
    [(FINE, "stable", []), (TIED, "libtorch", ["<c10/util/ThreadLocal.h>"])],
    ids=["alone", "beside a gap"],
)
def test_an_error_with_both_abis_is_the_forks_own(adding, other, abi, gaps):
    files = fork(a_cpp=other, b_cpp="namespace at {}\nat::NeverExisted x;\n")
    report = adding.add(files, *SYSTEM, check=True, code=1)
    assert (report["abi"], report["verdict"], report["ok"]) == (abi, "failed", False)
    assert [obstacle["api"] for obstacle in report["obstacles"]] == gaps
    assert [(error["path"], error["line"]) for error in report["errors"]] == [("csrc/b.cpp", 2)]


def test_every_header_that_an_archive_lacks_is_listed(adding):
    first = '#include "config.h"\n#if 0\n#include "dead.h"\n#endif\n#include <lib/util.h>\n'
    adding.write(fork(a_cpp=first, b_cpp='#include "../../../../above.h"\n', c_cpp=FINE))
    result = adding.run(check=True)
    assert (result.code, adding.recipe.library.abi) == (1, "stable")
    assert (
        "Missing headers\n  csrc/a.cpp:1: config.h\n  csrc/a.cpp:5: lib/util.h\n"
        "  csrc/b.cpp:1: ../../../../above.h\n"
    ) in result.out
    assert "libtorch" not in result.err + result.out


def test_each_header_of_the_installed_torch_counts_as_torchs():
    top = (Path(torch.__file__).parent / "include").iterdir()
    names = [f"{path.name}/" if path.is_dir() else path.name for path in top]
    assert "ATen/" in names
    assert [name for name in names if not comes_with_torch(name)] == []


def test_both_sides_of_a_device_unit_are_checked(adding):
    sides = {"host_cu": "#ifndef __CUDA_ARCH__", "device_cu": "#if __CUDA_ARCH__ >= 900"}
    units = {
        name: f"namespace at {{}}\n{condition}\nat::TensorIterator x;\n#endif\n"
        for name, condition in sides.items()
    }
    report = adding.add(fork(**units), "--abi", "stable", "--arch", "80,90", check=True, code=1)
    assert places(report["obstacles"], "api") == [
        ("csrc/device.cu", 3, "at::TensorIterator"),
        ("csrc/host.cu", 3, "at::TensorIterator"),
    ]


@pytest.mark.full
def test_a_header_of_a_toolchain_package_adds_the_package(adding):
    hidden = "#define HEADER <nvtx3/nvToolsExt.h>\n#include HEADER\n"
    report = adding.add(fork(a_cpp=hidden, k_cu=""), "--arch", "90", check=True)
    assert (report["verdict"], adding.recipe.toolchain.packages) == ("passed", ("cuda-nvtx-dev",))


def with_compiler(script, tmp_path, monkeypatch):
    """g++, but `script` runs first whenever a unit is checked."""
    text = f'#!/bin/sh\ncase "$*" in *-fsyntax-only*)\n{script}\nesac\nexec g++ "$@"\n'
    write_files(tmp_path, {"bin/g++": text})
    (tmp_path / "bin/g++").chmod(0o755)
    monkeypatch.setenv("CXX", str(tmp_path / "bin/g++"))


def test_a_killed_compiler_is_no_verdict(adding, tmp_path, monkeypatch):
    with_compiler("kill -9 $$", tmp_path, monkeypatch)
    report = adding.add(fork(a_cpp=FINE), *SYSTEM, check=True)
    assert (report["verdict"], "was killed" in report["reason"]) == ("not checked", True)


def test_a_compiler_that_is_killed_beside_another_runs_again_alone(adding, tmp_path, monkeypatch):
    script = f"""cd "{tmp_path}"
    case "$*" in
        *a.cpp*) while [ ! -e started ]; do sleep 0.05; done
            if [ ! -e ended ]; then touch killed; kill -9 $$; fi;;
        *) touch started; while [ ! -e killed ]; do sleep 0.05; done; touch ended;;
    esac
    cd "$OLDPWD" """
    with_compiler(script, tmp_path, monkeypatch)
    report = adding.add(fork(a_cpp="int a;", b_cpp="int b;"), *SYSTEM, "--jobs", "2", check=True)
    assert (report["verdict"], (tmp_path / "killed").exists()) == ("passed", True)


def test_the_first_failure_stops_the_other_compilers(adding, tmp_path, monkeypatch):
    mark = tmp_path / "pid"
    script = f"""case "$*" in
        *b.cpp*) echo $$ > "{mark}.new"; mv "{mark}.new" "{mark}"; exec sleep 600;;
        *) while [ ! -e "{mark}" ]; do sleep 0.05; done;;
    esac"""
    with_compiler(script, tmp_path, monkeypatch)
    files = fork(a_cpp="int x = typo;\n", b_cpp=FINE)
    report = adding.add(files, *SYSTEM, "--jobs", "2", check=True, code=1)
    assert [error["path"] for error in report["errors"]] == ["csrc/a.cpp"]
    with pytest.raises(ProcessLookupError):
        os.kill(int(mark.read_text()), 0)
