"""Real HIP builds of a small fork. No kernel runs, and a stand-in plays the HIP runtime."""

import shutil

import pytest

import build_tools
from build_tools._backends.rocm.code_objects import read_code_object
from build_tools._backends.rocm.targets import TABLE

from helpers import write_files
from helpers.bump import Pinned, statuses
from helpers.rocm import COLUMNS, LOCK, code_object, compilers, stand_in_runtime
from helpers.wheels import PROBES, Wheel, output_of
from helpers.workspace import Workspace, run_cli

LAUNCHER = (PROBES / "asm_attention/launcher.hip").read_text()
ROW_16 = "fp8,fp8,16,1,4,0,0,a8w8_qh16,a8w8_qh16.co\n"
ROW_32 = "fp8,fp8,32,1,4,0,0,a8w8_qh32,a8w8_qh32.co\n"
RECIPE = {
    "library": {"backend": "rocm", "archs": ["gfx950"]},
    "units": [{"sources": ["csrc/*.hip"]}],
    "tables": {"mla": {"csv": "hsa/{arch}/mla/mla_asm.csv", "fallback": "ours.csv"}},
}
ASKED = "qType='fp8', kvType='fp8', ps=True, qSeqLen=4"


def make_fork(workspace, remote):
    pinned = Pinned(workspace, remote)
    files = {
        "csrc/launcher.hip": LAUNCHER,
        "hsa/gfx950/mla/a8w8_qh16.co": code_object("a8w8_qh16", "gfx950"),
    }
    pinned.pin(files, **RECIPE)
    workspace.write({"kernels/demo/ours.csv": COLUMNS + ROW_16})
    shutil.copy(LOCK, workspace.lock_path)  # spares solving a toolchain
    return pinned


@pytest.fixture
def fork(workspace, tmp_path):
    return make_fork(workspace, tmp_path / "remote")


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The fork, and its wheel before and after a bump that brings a table and a kernel."""
    root = tmp_path_factory.mktemp("rocm")
    fork = make_fork(Workspace(root / "workspace"), root / "remote")
    fork.before = Wheel(fork.workspace.build("--out", root / "before").path)
    arrivals = {
        "mla_asm.csv": COLUMNS + ROW_16 + ROW_32,
        "a8w8_qh32.co": code_object("a8w8_qh32", "gfx950"),
    }
    fork.move(
        "hsa", "asm", files={f"asm/gfx950/mla/{name}": data for name, data in arrivals.items()}
    )
    fork.report = fork.bump("--verify")
    fork.after = fork.workspace.build("--locked")
    return fork


def test_the_library_has_real_code_and_is_tied_to_no_runtime(built):
    wheel = built.before
    assert build_tools.audit(wheel.library).archs == ("gfx950",)
    assert wheel.unstable_imports == [name for name in wheel.imports if "hip" in name.lower()] == []
    assert [name for name in wheel.record["needed_libraries"] if "hip" in name] == []
    assert wheel.path.name.endswith("manylinux_2_28_x86_64.whl")


def test_bump_picks_up_a_new_table_and_kernel(built, tmp_path):
    question = (
        f"import demo._C as C; print(C.kernel_tables['mla'].supports('gfx950', Gqa=32, {ASKED}))"
    )
    assert (built.before.python(question), built.after.python(question)) == ("False", "True")
    [change] = built.report["tables"]
    assert ([row["Gqa"] for row in change["added"]], change["removed"]) == (["32"], [])
    assert built.report["verified"]["archs"] == ["gfx950"]
    load = f"""import demo._C as C
kernel = C.kernel_tables['mla'].find('gfx950:xnack-', Gqa=32, {ASKED})
C.load('gfx950:xnack-', kernel.path.name, kernel.symbol)
print(kernel.symbol, kernel.path.exists())"""
    assert "a8w8_qh32 True" in built.after.python(stand_in_runtime(tmp_path, 7) + load)


@pytest.mark.parametrize("major", [6, 7])
def test_it_binds_to_the_runtime_that_torch_loaded(built, tmp_path, major):
    code = "import demo; print('version', demo.runtime_version())\n"
    code += "print(open('/proc/self/maps').read())"
    out = built.before.python(stand_in_runtime(tmp_path, major) + code)
    assert f"version {major}" in out
    assert "registered _Z4mark" in out
    runtimes = {line.split()[-1] for line in out.splitlines() if "amdhip" in line}
    assert runtimes == {str(tmp_path / f"libamdhip64.so.{major}")}


def test_without_rocm_it_loads_says_why_and_smoke_is_not_run(built):
    assert built.before.error_of("import demo; demo.runtime_version()") == (
        "RuntimeError hipRuntimeGetVersion needs a ROCm build of torch"
    )
    assert run_cli("smoke", built.before.path).code == 3


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (None, "the source has no hsa/gfx950/mla/a8w8_qh16.co"),
        (("a8w8_qh16", "gfx942"), "is code for gfx942, not for gfx950"),
        (("a8w8_qh61", "gfx950"), "has no kernel a8w8_qh16. Did you mean 'a8w8_qh61'?"),
        (b"\x7fELF\x02\x01", "truncated"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
    ],
)
def test_a_row_that_does_not_match_its_code_object_fails_the_build(fork, content, words):
    content = code_object(*content) if isinstance(content, tuple) else content
    fork.pin({"hsa/gfx950/mla/a8w8_qh16.co": content}, **RECIPE)
    assert fork.workspace.run("build").refused(1, "ours.csv, row 1", words)
    assert fork.workspace.wheels == []


@pytest.mark.parametrize(
    ("text", "code", "words"),
    [
        (None, 2, "the recipe's folder has no ours.csv"),
        (COLUMNS, 2, "has no rows"),
        (COLUMNS.replace("knl_name", "kernel_name") + ROW_16, 2, "Did you mean 'kernel_name'?"),
        (COLUMNS + "fp8,fp8\n", 2, "line 2 has 2 cells"),
        (COLUMNS + ROW_16.replace(",a8w8_qh16.co", ",../../../LICENSE"), 1, "is outside"),
    ],
)
def test_a_bad_table(fork, text, code, words):
    fork.workspace.write({"kernels/demo/ours.csv": text})
    assert fork.workspace.run("build").refused(code, words)


def test_a_row_that_names_no_kernel_stops_the_plan(fork):
    fork.workspace.write({"kernels/demo/ours.csv": COLUMNS + ROW_16 + "Total,,16,0,1,0,0,,\n"})
    assert fork.workspace.run("plan").refused(2, "row 2 has no knl_name")


def test_a_table_saved_by_a_spreadsheet_reads_like_a_clean_one(fork):
    saved = (COLUMNS + ROW_16 + ",,,,,,,,\n").replace(",", ";").replace("\n", "\r\n")
    fork.workspace.write({"kernels/demo/ours.csv": saved.encode("utf-16")})
    assert [(t["rows"], t["from_fork"]) for t in fork.workspace.plan()["tables"]] == [(1, False)]


# clang knows gfx6, but makes no HIP kernel for it.
@pytest.mark.parametrize("processor", [p for p in TABLE["processors"] if p[3] != "6"])
def test_processor_numbers_match_clang(processor):
    assert read_code_object(code_object("k", processor)).arch == processor


def test_arch_variables(fork, monkeypatch):
    monkeypatch.setenv("PYTORCH_ROCM_ARCH", "gfx90a;gfx942:xnack-;gfx950")
    fork.pin(**RECIPE | {"tables": {}})
    assert fork.workspace.plan()["archs"] == ["gfx90a", "gfx942:xnack-", "gfx950"]
    monkeypatch.setenv("GPU_ARCHS", "gfx942")
    assert fork.workspace.plan()["requested_by"] == "GPU_ARCHS"


def test_patch_check_tells_the_archs_apart(fork):
    fork.patch({"csrc/launcher.hip": LAUNCHER.replace("942.0f", "300.0f")})
    run = run_cli("-C", fork.workspace.root, "patch", "check", "--json")
    assert statuses(run.json) == {"0001-change.patch": "no-effect"}


@pytest.mark.usefixtures("unoptimized_bridge")
def test_an_installed_rocm_is_used(fork, tmp_path, monkeypatch):
    """It is laid out as ROCm is, from the provisioned parts."""
    root, clang = tmp_path / "rocm", compilers().device
    shutil.copytree(compilers().include[0], root / "include")
    shutil.copytree(clang.parents[1] / "lib/amdgcn", root / "amdgcn")
    own_flags = "--no-default-config -D__AMDGCN_WAVEFRONT_SIZE=64"
    wrapper = f'#!/bin/sh\necho >> "{root}/calls"\nexec "{clang}" {own_flags} "$@"\n'
    version = "HIP_VERSION_MAJOR=6\nHIP_VERSION_MINOR=2\nHIP_VERSION_PATCH=0\n"
    write_files(root, {"llvm/bin/clang++": wrapper, "bin/.hipVersion": version})
    (root / "llvm/bin/clang++").chmod(0o755)
    monkeypatch.setenv("ROCM_PATH", str(root))
    wheel = fork.workspace.build()
    assert (wheel.record["toolchain"]["origin"], wheel.record["hip"]) == ("system", "6.2")
    assert (root / "calls").exists()
    assert "amdhip" not in output_of("readelf", "-d", wheel.library)

    monkeypatch.setenv("ROCM_PATH", str(tmp_path))
    assert fork.workspace.run("build").refused(3, "ROCM_PATH", "--toolchain provisioned")
