"""A wheel's tags and metadata against its symbols and files."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from build_tools import audit
from build_tools._audit.schemas import breaks

from helpers.foreign import importer, make_wheel, messages
from helpers.workspace import run_cli

OLD_LINUX = "py3-none-manylinux_2_28_x86_64"


@pytest.mark.parametrize(
    ("symbol", "python", "torch", "check"),
    [
        ("PyLong_FromLong", "py3-none", ">=2.10", "python-abi"),
        ("PyLong_FromLong", "cp310-abi3", ">=2.10", None),
        ("_PyObject_GetDictPtr", "cp310-abi3", ">=2.10", "python-abi"),
        ("PyType_GetName", "cp310-abi3", ">=2.10", "python-abi"),
        ("PyType_GetName", "cp311-abi3", ">=2.10", None),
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
    assert [(f.check, symbol in f.message) for f in report.errors] == [(check, True)] * bool(check)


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
    assert f"{symbol}@{version}" in messages(report, check)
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
    assert messages(report, "rpath") == "a.so looks for libraries in '/build/lib'"
    assert all(name in messages(report, "bundled") for name in ("libcuda.so.1", "libc10.so"))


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
def test_no_schema_breaks_itself(schema):
    assert breaks(schema, schema) is None
