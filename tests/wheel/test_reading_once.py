"""Each command opens a wheel once, unpacks each file in it once, and hashes the wheel once."""

import base64
import contextlib
import hashlib
import io
import os
import shutil
import zipfile
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from types import SimpleNamespace

import pytest

import build_tools
from build_tools._commands.publish import rebuild

from helpers import REPOSITORY
from helpers.foreign import c_library, make_wheel


@dataclass
class Reads:
    opens: int = 0  # copying the file is not counted
    unpacked: Counter = field(default_factory=Counter)
    hashes: list = field(default_factory=list)


@contextlib.contextmanager
def counting(wheel):
    """Counts for every file that has this wheel's name."""
    reads, real = Reads(), SimpleNamespace(open=io.open, member=zipfile.ZipFile.open)
    real.sha256, real.raw = hashlib.sha256, io.FileIO

    def open_file(file, mode="r", *arguments, **options):
        reads.opens += mode == "rb" and str(file).endswith(wheel.name)
        return real.open(file, mode, *arguments, **options)

    def open_raw(file):
        reads.opens += os.fspath(file).endswith(wheel.name)
        return real.raw(file)

    def open_member(archive, member, mode="r", *arguments, **options):
        if mode == "r" and str(archive.filename).endswith(wheel.name):
            reads.unpacked[getattr(member, "filename", member)] += 1
        return real.member(archive, member, mode, *arguments, **options)

    def sha256(*arguments):
        reads.hashes.append(real.sha256(*arguments))
        return reads.hashes[-1]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(io, "open", open_file)
        patch.setattr(io, "FileIO", open_raw)
        patch.setattr(zipfile.ZipFile, "open", open_member)
        patch.setattr(hashlib, "sha256", sha256)
        yield reads


def summary(reads, wheel):
    """How often it was opened, how often its files were unpacked, and how often it was hashed."""
    digest = hashlib.sha256(wheel.read_bytes()).digest()
    hashed = sum(found.digest() == digest for found in reads.hashes)
    return reads.opens, set(reads.unpacked.values()), hashed


@pytest.fixture
def wheel(wheel_of, tmp_path):
    return Path(shutil.copy(wheel_of("example", "demo_kernels").path, tmp_path))


def test_audit_reads_once_even_with_scripts_and_another_kind_of_hash(tmp_path):
    script = b"import ctypes; ctypes.CDLL('libb.so')"
    needs = (("libb.so", c_library()),)
    files = {"p/__init__.py": script, "p/a.so": c_library(needs=needs)}
    digest = base64.urlsafe_b64encode(hashlib.sha512(script).digest()).decode().rstrip("=")
    record = {"peer-1.0.dist-info/RECORD": f"p/__init__.py,sha512={digest},"}
    tag = "py3-none-manylinux_2_34_x86_64"
    wheel = make_wheel(tmp_path, files, tag, torch=None, after_record=record)
    with counting(wheel) as reads:
        messages = " ".join(finding.message for finding in build_tools.audit(wheel).findings)
    assert ("a script of the wheel names it" in messages, "another hash" in messages) == (
        True,
        False,
    )
    assert summary(reads, wheel) == (1, {1}, 0)


def test_audit_opens_a_dependency_once(tmp_path):
    needs = tuple((name, c_library(f"-Wl,-soname,{name}")) for name in ("libb.so", "libd.so"))
    dependency = make_wheel(tmp_path, dict(needs), torch=None, name="dep")
    wheel = make_wheel(tmp_path, {"a.so": c_library(needs=needs)}, fields=["Requires-Dist: dep"])
    with counting(dependency) as reads:
        build_tools.audit(wheel, dependencies=dependency)
    assert (summary(reads, dependency), len(reads.unpacked)) == ((1, {1}, 0), 3)


def test_index_audits_only_a_new_wheel(wheel):
    for unpacked in ({1}, set()):
        with counting(wheel) as reads:
            build_tools.index(wheel.parent)
        assert summary(reads, wheel) == (1, unpacked, 1)


def test_smoke_reads_once(wheel):
    with counting(wheel) as reads:
        build_tools.smoke(wheel, build_tools.SmokeOptions(python=["true"]))
    assert summary(reads, wheel) == (1, {1}, 1)


def test_rebuild_reads_the_original_once(wheel, monkeypatch):
    built = SimpleNamespace(wheel=wheel, sha256=hashlib.sha256(wheel.read_bytes()).hexdigest())
    monkeypatch.setattr(rebuild, "build_planned", lambda *_, **__: built)
    recipe = build_tools.load_recipe("example", REPOSITORY)
    with counting(wheel) as reads:
        assert build_tools.rebuild(wheel, source=str(recipe.folder / recipe.source.path)).ok
    assert summary(reads, wheel) == (1, {1}, 1)


def test_build_opens_its_wheel_once_to_hash_it_and_once_to_audit_it(wheel, tmp_path, cache):
    shutil.rmtree(cache / "wheels", ignore_errors=True)
    recipe = build_tools.load_recipe("example", REPOSITORY)
    for is_reused in (False, True):
        with counting(wheel) as reads:
            result = build_tools.build(recipe, out=tmp_path, locked=True)
        assert (result.timings is None) == is_reused
        assert result.sha256 == hashlib.sha256(result.wheel.read_bytes()).hexdigest()
        assert summary(reads, result.wheel) == (2, {1}, 1)
