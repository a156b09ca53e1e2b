"""A wheel's tags and metadata against its symbols and files."""

import base64
import ctypes
import hashlib
import random
import re
import subprocess
import sys
import zipfile

import pytest
import uv
from hypothesis import given
from hypothesis import strategies as st

from build_tools import audit
from build_tools._audit.python_abi import stable_since
from build_tools._util.schemas import breaks

from helpers.foreign import c_library, importer, make_wheel, messages
from helpers.wheels import output_of
from helpers.workspace import run_cli

OLD_LINUX = "py3-none-manylinux_2_28_x86_64"


def cxxfilt(symbol):
    return output_of("c++filt", symbol).strip()


@pytest.mark.parametrize(
    ("symbol", "python", "torch", "check"),
    [
        ("PyLong_FromLong", "py3-none", ">=2.10", "python-abi"),
        ("PyLong_FromLong", "cp310-abi3", ">=2.10", None),
        ("_PyObject_GetDictPtr", "cp310-abi3", ">=2.10", "python-abi"),
        ("PyType_GetName", "cp310-abi3", ">=2.10", "python-abi"),
        ("PyType_GetName", "cp311-abi3", ">=2.10", None),
        ("PyUnicode_AsUTF8AndSize", "cp39-abi3", ">=2.10", None),  # 3.9 had it, though not stable
        ("_PyObject_GetDictPtr", "cp312-cp312", ">=2.10", None),
        ("_ZN3c104cuda12device_countEv", "py3-none", ">=2.10", "torch-abi"),
        ("_ZNK2at10TensorBase4nameEv", "py3-none", "", "torch-abi"),
        ("_ZN3c104cuda12device_countEv", "py3-none", "==2.11.*", None),
        ("torch_call_dispatcher", "py3-none", ">=2.9", "torch-version"),
        ("torch_call_dispatcher", "py3-none", ">=2.10", None),
    ],
)
def test_symbols_decide_whatever_the_file_is_called(tmp_path, symbol, python, torch, check):
    files = {"peer/data.bin": importer(symbol)}
    report = audit(make_wheel(tmp_path, files, f"{python}-linux_x86_64", torch))
    expected = [(check, True)] if check else []
    assert [(f.check, cxxfilt(symbol) in f.message) for f in report.errors] == expected


@pytest.mark.parametrize(
    ("symbol", "check", "version"),
    [
        ("pthread_create", "glibc", "GLIBC_2.34"),
        ("_ZSt28__throw_bad_array_new_lengthv", "libstdc++", "GLIBCXX_3.4.29"),
    ],
)
def test_a_symbol_too_new_for_the_tag_is_named(tmp_path, symbol, check, version):
    files = {"a.so": importer(symbol)}
    report = audit(make_wheel(tmp_path, files, OLD_LINUX))
    assert f"{cxxfilt(symbol)}@{version}" in messages(report, check)
    assert audit(make_wheel(tmp_path, files, f"py3-none-{report.oldest_platform}_x86_64")).ok


def test_needed_and_bundled_libraries_and_rpaths(tmp_path):
    (tmp_path / "libnuma.so").write_bytes(importer("x", "-Wl,-soname,libnuma.so.1"))
    linking = ("-Wl,--no-as-needed,-rpath,/build/lib:$ORIGIN/lib", tmp_path / "libnuma.so")
    files = {
        "a.so": importer("x", *linking),
        "libs/one.so": importer("x", "-Wl,-soname,libcuda.so.1"),
        "libs/libc10.so": importer("x"),
    }
    report = audit(make_wheel(tmp_path, files, OLD_LINUX))
    assert "a.so needs libnuma.so.1" in messages(report, "needed")
    assert messages(report, "rpath", "warning") == "a.so looks for libraries in '/build/lib'"
    copies = messages(report, "bundled", "warning")
    assert all(name in copies for name in ("libcuda.so.1", "libc10.so"))


@pytest.mark.parametrize(
    ("name", "is_error"),
    [("libcuda.so.1", True), ("libc10-0123abcd.so", True), ("libc10.so", False)],
)
def test_a_bundled_copy_of_torch_is_an_error_only_if_it_is_loaded(tmp_path, name, is_error):
    """torch has already loaded its libc10.so, so only a renamed copy would also load."""
    copy = c_library(f"-Wl,-soname,{name}")
    files = {"a.so": c_library("-Wl,-rpath,$ORIGIN", needs=((name, copy),)), name: copy}
    assert (name in messages(audit(make_wheel(tmp_path, files, OLD_LINUX)), "bundled")) == is_error


def test_a_tag_between_two_policies_uses_its_own_glibc_version(tmp_path):
    files = {"a.so": c_library(uses="__libc_single_threaded")}  # of glibc 2.32
    assert audit(make_wheel(tmp_path, files, "py3-none-manylinux_2_32_x86_64")).ok
    assert messages(audit(make_wheel(tmp_path, files, "py3-none-manylinux_2_31_x86_64")), "glibc")


@pytest.mark.parametrize(
    ("file", "defines", "python", "requires", "ok"),
    [
        ("m.cpython-310-x86_64-linux-gnu.so", "PyInit_m", "abi3", ">=3.10", False),
        ("m.cpython-310-x86_64-linux-gnu.so", "PyInit_m", "abi3", "==3.10.*", True),
        ("m.cpython-310-x86_64-linux-gnu.so", "", "abi3", ">=3.10", True),  # opened by its path
        ("m.cpython-311-x86_64-linux-gnu.so", "PyInit_m", "cp310", ">=3.10", False),
    ],
)
def test_a_version_in_the_file_name_matters_only_for_a_module(
    tmp_path, file, defines, python, requires, ok
):
    files, fields = {file: c_library(defines=defines)}, [f"Requires-Python: {requires}"]
    report = audit(make_wheel(tmp_path, files, f"cp310-{python}-linux_x86_64", fields=fields))
    assert (report.ok, bool(messages(report, "python-abi"))) == (ok, not ok)


def test_a_symbol_that_the_only_allowed_python_lacks(tmp_path):
    tag = "cp{0}{1}-cp{0}{1}-linux_x86_64".format(*sys.version_info)
    files = {"a.so": c_library(uses="PyFunction_NewWithQualName PyNo_SuchFunction")}
    assert "imports PyNo_SuchFunction, which" in messages(
        audit(make_wheel(tmp_path, files, tag)), "python-abi"
    )
    other = audit(make_wheel(tmp_path, files, "cp39-cp39-linux_x86_64"))
    assert (other.ok, "not checked" in messages(other, "python-abi", "warning")) == (True, True)


def test_every_newer_stable_symbol_that_this_python_lacks_is_reported(tmp_path):
    names = [name for name in stable_since() if not hasattr(ctypes.pythonapi, name)]
    newer = [name for name in names if stable_since()[name] > sys.version_info.minor]
    tag = f"cp3{sys.version_info.minor}-abi3-linux_x86_64"
    report = audit(make_wheel(tmp_path, {"a.so": c_library(uses=" ".join(newer))}, tag))
    [finding] = report.findings
    assert finding.check == "python-abi"
    assert f" and {len(newer) - (12 if report.errors else 3)} more" in finding.message


INFO = "peer-1.0.dist-info"


@pytest.mark.parametrize(
    "files",
    [
        {},
        {f"{INFO}/METADATA": b"Metadata-Version: 2.1\nName: PEER\nVersion: 1.0.0\n"},
        {f"{INFO}/METADATA": b"Metadata-Version: 2.1\nName: peer\nVersion: 2.0\n"},
        {f"{INFO}/METADATA": b"Metadata-Version: 2.1\nName: other\nVersion: 1.0\n"},
        {f"{INFO}/WHEEL": b"Wheel-Version: 2.0\nTag: py3-none-any\n"},
        {f"{INFO}/WHEEL": b"Wheel-Version: 1.0\nTag: py3-none-linux_x86_64\n"},
        {"other-1.0.dist-info/METADATA": b""},
        {"peer-1.0.data/nowhere/a.py": b""},
    ],
)
def test_metadata_is_an_error_where_an_installer_refuses_it(tmp_path, files):
    wheel = make_wheel(tmp_path, files, "py3-none-any", torch=None)
    options = ["--no-config", "--no-cache", "--no-index", "--python", sys.executable]
    places = ["--find-links", tmp_path, "--target", tmp_path / "site"]
    done = subprocess.run([uv.find_uv_bin(), "pip", "install", *options, *places, "peer"])
    assert bool(messages(audit(wheel), "metadata")) == (done.returncode != 0)


def test_record_may_use_a_better_hash(tmp_path):
    wheel = make_wheel(tmp_path, {"a.py": b"1"})
    with zipfile.ZipFile(wheel) as archive:
        record = archive.read(f"{INFO}/RECORD").decode()
    digest = base64.urlsafe_b64encode(hashlib.sha512(b"1").digest()).decode().rstrip("=")
    edits = {f"{INFO}/RECORD": re.sub(r"a\.py,[^,]+", f"a.py,sha512={digest}", record)}
    assert audit(make_wheel(tmp_path, {"a.py": b"1"}, after_record=edits)).ok
    assert not audit(make_wheel(tmp_path, {"a.py": b"2"}, after_record=edits)).ok


def test_record(tmp_path):
    edits = {"a.py": b"2", "b.py": None, "c.py": b""}
    report = audit(make_wheel(tmp_path, {"a.py": b"1", "b.py": b""}, after_record=edits))
    assert messages(report, "record").splitlines() == [
        "RECORD lists files that the wheel lacks: b.py",
        "RECORD does not list: c.py",
        "RECORD has another hash or size for: a.py",
    ]


def test_size_limit_names_the_largest(tmp_path):
    wheel = make_wheel(tmp_path, {"small": b"1", "big": random.Random(0).randbytes(2_000_000)})
    assert audit(wheel, max_size_mb=3).ok
    assert "Largest: big (2.0 MB)" in messages(audit(wheel, max_size_mb=1), "size")
    assert run_cli("audit", wheel, "--max-size", "nan").refused(2, "positive")
    assert run_cli("audit", wheel, "--device", "banana").refused(2, "--device")


@pytest.mark.parametrize(
    ("new", "why"),
    [
        ("f(Tensor(b!) x, int n=1, bool z=False) -> Tensor", None),
        ("f(Tensor(a!) x, int? n=1) -> Tensor", None),
        ("f(Tensor(a!) x, int n=1, bool z) -> Tensor", "z is new and has no default"),
        ("f(Tensor(a!) x) -> Tensor", "n is gone"),
        ("f(Tensor(a!) x, float n=1) -> Tensor", "n has the type float, not int"),
        ("f(Tensor(a!) x, int n=2) -> Tensor", "n no longer defaults to 1"),
        ("f(Tensor(a!) x, *, int n=1) -> Tensor", "n is no longer argument 2"),
        ("f(Tensor(a!) x, int n=1) -> ()", "it returns (), not Tensor"),
    ],
)
def test_breaking_schemas(new, why):
    assert breaks("f(Tensor(a!) x, int n=1) -> Tensor", new) == why


@given(st.text("f(Tensor!)a, *=[]\"'->?1"))
def test_a_schema_is_compatible_with_itself(schema):
    assert breaks(schema, schema) is None
