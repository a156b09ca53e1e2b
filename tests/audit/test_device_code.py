"""Device code from real nvcc and clang, as the audit reads it."""

import re
import struct
import subprocess
import zipfile

import pytest

from build_tools import Options, Reporter, audit
from build_tools._sources.pypi import cached_archive

from helpers.foreign import c_library, compilers, cuda_library, make_wheel, messages
from helpers.rocm import COLUMNS, code_object
from helpers.wheels import output_of
from helpers.workspace import run_cli

BOTH = "sm_90a sm_100f"
NEWER_TOOLS = {
    "fatbinary": (
        "nvidia-cuda-nvcc",
        "13.5.79",
        "076e24caf034a5d4ccb55246047f60aa2ed66cd3af374b82b3fc5a6247ddf3ad",
    ),
    "cuobjdump": (
        "nvidia-cuda-cuobjdump",
        "13.5.76",
        "192bc5e073d6cf5cb9d56a93802b00824bae5900cebcc43060a1416c3da7647a",
    ),
}


def saved(folder, library):
    (folder / "a.so").write_bytes(library)
    return folder / "a.so"


@pytest.mark.parametrize("mode", ["none", "speed", "size"])
def test_archs_and_registers_agree_with_cuobjdump(tmp_path, mode):
    options = [f"--compress-mode={mode}", *["-Xfatbin=-compress-all"] * (mode != "none")]
    path = saved(tmp_path, cuda_library("sm_100f sm_103a compute_90", *options))
    report = audit(path)
    assert report.archs == ("sm_100f", "sm_103a", "compute_90")
    dump = output_of(compilers().device.with_name("cuobjdump"), "-res-usage", path)
    blocks = re.findall(r"elf code:\n=+\narch = (\w+)(.*?)(?=Fatbin|\Z)", dump, re.DOTALL)
    assert {
        (arch, name): int(registers)
        for arch, text in blocks
        for name, registers in re.findall(r"Function (\w+):\s+REG:(\d+)", text)
    } == {
        (kernel["arch"], kernel["name"]): kernel["registers"]
        for kernel in report.as_json(kernels=True)["libraries"][0]["kernels"]
        if kernel["arch"].startswith("sm_")
    }
    assert set(report.binaries[0].code["compute_90"].kernels) == {"scale", "hopper_only", "hungry"}


def test_the_library_that_lacks_a_device_is_named(tmp_path):
    wheel = make_wheel(tmp_path, {"a.so": cuda_library(BOTH), "b.so": cuda_library("sm_90a")})
    assert (audit(wheel).devices, audit(wheel, device="9.0").ok) == (("9.0",), True)
    run = run_cli("audit", wheel, "--device", "10.0")
    assert run.code == 1
    assert "b.so has no code for the device 10.0, only sm_90a" in run.out
    assert "a.so has no code" not in run.out
    assert audit(saved(tmp_path, cuda_library(BOTH))).devices == ("9.0", "10.0", "10.3", "10.7")


def test_stubs_and_spills(tmp_path):
    plain = audit(saved(tmp_path, cuda_library(BOTH)))
    assert messages(plain, "stub", "warning") == (
        "a.so has only an empty stub on sm_100f for 1 kernel, such as hopper_only"
    )
    assert messages(plain, "spill", "warning") == ""
    tight = audit(saved(tmp_path, cuda_library("sm_90a", "-maxrregcount=24")))
    assert "on sm_90a in 1 kernel, such as hungry" in messages(tight, "spill", "warning")


def test_an_empty_kernel_without_parameters_is_not_a_stub(tmp_path):
    report = audit(saved(tmp_path, cuda_library(BOTH, "-DWITH_EMPTY_KERNELS")))
    assert {"probe", "unfinished"} <= set(report.binaries[0].code["sm_90a"].kernels)
    assert messages(report, "stub", "warning").splitlines() == [
        "a.so has only an empty stub on sm_90a for 1 kernel, such as unfinished",
        "a.so has only an empty stub on sm_100f for 2 kernels, such as unfinished",
    ]


def test_one_of_several_builds_of_a_library_may_serve_a_device(tmp_path):
    files = {"libops_old.so": cuda_library("sm_90a"), "libops_new.so": cuda_library(BOTH)}
    wheel = make_wheel(tmp_path, files)
    assert (audit(wheel, device="B200").ok, audit(wheel, device="8.0").ok) == (True, False)


@pytest.fixture(scope="module")
def newer_tools(tmp_path_factory):
    """fatbinary and cuobjdump of CUDA 13.5, which has --concat."""
    folder, cache = tmp_path_factory.mktemp("tools"), Options().open_cache(Reporter())
    for tool, pin in NEWER_TOOLS.items():
        with zipfile.ZipFile(cached_archive(*pin, cache)) as archive:
            (folder / tool).write_bytes(archive.read(f"nvidia/cu13/bin/{tool}"))
        (folder / tool).chmod(0o755)
    return folder


@pytest.mark.parametrize(
    "options", [[], ["--compress-mode=speed", "--ident=a.cu", "--cmdline=-O3"]]
)
def test_concatenated_entries_agree_with_cuobjdump(tmp_path, newer_tools, options):
    plain = saved(tmp_path, cuda_library("sm_100f sm_103a compute_90", "--compress-mode=none"))
    dumping = [newer_tools / "cuobjdump", "-xelf", "all", "-xptx", "all", plain]
    subprocess.run(dumping, cwd=tmp_path, check=True)
    images = [
        f"--image3=kind={kind},sm={arch},file={file}"
        for kind, ending in (("elf", "cubin"), ("ptx", "ptx"), ("ptx", "ptx"))
        for file in tmp_path.glob(f"*.{ending}")
        for arch in re.findall(r"sm_(\w+)", file.name.replace("sm_100.", "sm_100f."))
    ]
    fatbin, library = tmp_path / "all.fatbin", tmp_path / "b.so"
    output_of(
        newer_tools / "fatbinary", "--64", "--concat", *options, f"--create={fatbin}", *images
    )
    assert b"\0\1\1\1" in fatbin.read_bytes()  # how an entry of that kind begins
    library.write_bytes(c_library())
    output_of("objcopy", f"--add-section=.nv_fatbin={fatbin}", library)
    listed = output_of(newer_tools / "cuobjdump", "-lelf", "-lptx", fatbin)
    found, expected = (audit(path).binaries[0].code for path in (library, plain))
    assert {re.sub(r"\D", "", arch) for arch in found} == set(re.findall(r"sm_(\d+)", listed))
    assert {a: code.kernels for a, code in found.items()} == {
        a: code.kernels for a, code in expected.items()
    }


def test_an_unknown_kind_of_entry_is_not_checked(tmp_path):
    library = bytearray(cuda_library("sm_90a"))
    entry = library.index(struct.pack("<I", 0xBA55ED50)) + 16
    library[entry : entry + 2] = struct.pack("<H", 0x4000)
    report = audit(saved(tmp_path, library), device="10.0")
    assert (report.ok, "not checked" in messages(report, "device", "warning")) == (True, True)


def test_against_option_reports_changed_kernels_new_spills_and_lost_devices(tmp_path):
    old = make_wheel(tmp_path / "old", {"a.so": cuda_library("sm_90a")})

    def against_old(library):
        return audit(make_wheel(tmp_path, {"a.so": library}), against=old)

    report = against_old(cuda_library("sm_90a", "-DFACTOR=3"))
    assert [kernel.name for kernel in report.comparison.kernels] == ["scale"]
    assert (report.ok, report.comparison.unchanged_kernels) == (True, 2)
    report = against_old(cuda_library("sm_90a", "-maxrregcount=24"))
    [hungry] = (kernel for kernel in report.comparison.kernels if kernel.name == "hungry")
    assert hungry.registers[0] > hungry.registers[1] == 24
    assert hungry.spills[0] == 0 < hungry.spills[1]
    run = run_cli("audit", old, "--against", make_wheel(tmp_path, {"a.so": cuda_library(BOTH)}))
    assert (run.code, "no longer covers the devices 10.0" in run.out) == (1, True)


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ("k,k.co", ""),
        ("k,gone.co", "hsa/gfx950/gone.co, which the wheel lacks"),
        ("other,k.co", "the kernel other, which hsa/gfx950/k.co lacks"),
        ("k,old.co", "which is for gfx942 and not gfx950"),
    ],
)
def test_a_table_is_checked_against_separate_code_objects(tmp_path, row, words):
    files = {
        "hsa/gfx950/t.csv": f"{COLUMNS}fp8,fp8,16,1,4,0,0,{row}\n".encode(),
        "hsa/gfx950/k.co": code_object("k", "gfx950"),
        "hsa/gfx950/old.co": code_object("k", "gfx942"),
    }
    report = audit(make_wheel(tmp_path, files))
    assert (report.ok, report.archs) == (not words, ("gfx942", "gfx950"))
    assert words in messages(report, "table")
