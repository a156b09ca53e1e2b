"""The audit's verdict against that of this machine's real dynamic loader."""

import random
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from build_tools import audit
from build_tools._audit.claims import read_claims
from build_tools._audit.process import Process
from build_tools._binaries.linkage import read_linkage
from build_tools._wheel.contents import read_contents

from helpers.foreign import c_library, make_wheel, messages
from helpers.rocm import compilers
from helpers.wheels import PROBES, output_of
from helpers.workspace import run_cli

TAG = "cp310-abi3-manylinux_2_34_x86_64"
MODULE, SITE = "p/m.abi3.so", "lib/python3.11/site-packages"
HERE, RPATH = "-Wl,-rpath,$ORIGIN", "-Wl,--disable-new-dtags"
OLD, NEW = (f"-Wl,--version-script={PROBES}/audit/{name}.map" for name in ("old", "new"))
OPEN = "import ctypes, sys; list(map(ctypes.CDLL, sys.argv[1:])); print(*open('/proc/self/maps'))"


def module(*options, **settings):
    return c_library(*options, defines="PyInit_m", **settings)


def library(name, *options, **settings):
    return name, c_library(f"-Wl,-soname,{name}", *options, **settings)


def wheel_of(folder, files, tag=TAG, **settings):
    return make_wheel(folder, files, tag, **{"torch": None} | settings)


def install(wheel, prefix):
    with zipfile.ZipFile(wheel) as archive:
        for name in archive.namelist():
            place = re.sub(r"^[^/]+\.data/platlib/", "", name)
            path = prefix / SITE / re.sub(r"^[^/]+\.data/data/", "../../../", place)
            path.resolve().parent.mkdir(parents=True, exist_ok=True)
            path.resolve().write_bytes(archive.read(name))
    return prefix / SITE


def really_open(site, *paths):
    command = [sys.executable, "-IS", "-c", OPEN, *(site / path for path in paths)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def with_b(*options, at="p/libb.so", shipped=None):
    b = library("libb.so", defines="f")
    return {MODULE: module(*options, uses="f", needs=(b,)), at: shipped or b[1]}


def through_b(*options):
    c = library("libc1.so", defines="f")
    b = library("libb.so", uses="f", needs=(c,))
    return {MODULE: module(HERE, *options, needs=(b,)), "p/libb.so": b[1], "p/libc1.so": c[1]}


def versioned(linked, shipped):
    needs = (library("libb.so", *linked, defines="f"),)
    return {MODULE: module(HERE, uses="f", needs=needs), "p/libb.so": shipped}


def from_sibling():
    b, c = library("libb.so", uses="f"), library("libc1.so", defines="f")
    return {MODULE: module(HERE, needs=(b, c)), "p/libb.so": b[1], "p/libc1.so": c[1]}


def without_sections(content):
    return content[:40] + bytes(8) + content[48:60] + bytes(4) + content[64:]


def for_arm(content):
    return content[:18] + (183).to_bytes(2, "little") + content[20:]


def tls(model):
    return {MODULE: module("-DTHREAD_LOCAL_BYTES=65536", f"-ftls-model={model}")}


# Each has the wheel's files, and a word of the error if the module does not load.
CASES = {
    "undefined": (lambda: {MODULE: module(uses="gone")}, "gone"),
    "weak": (lambda: {MODULE: module(weak="gone")}, None),
    "undefined but unused": (lambda: {MODULE: module("-Wl,-u,gone")}, None),
    "old hash table": (lambda: {MODULE: module("-Wl,--hash-style=sysv", uses="gone")}, "gone"),
    "not linked to libc": (lambda: {MODULE: module("-nostdlib", uses="malloc sin")}, None),
    "not in libc": (
        lambda: {MODULE: module(uses="getpid").replace(b"getpid", b"getpix")},
        "getpix",
    ),
    "not linked to libstdc++": (
        lambda: {MODULE: module(uses="_Znwm")},
        "operator new(unsigned long)",
    ),
    "not linked to the driver": (lambda: {MODULE: module(uses="cuInit")}, "cuInit"),
    "not linked to its own": (lambda: with_b() | {MODULE: module(uses="f")}, "not linked"),
    "no sections": (lambda: {MODULE: without_sections(module())}, None),
    "no sections, undefined": (lambda: {MODULE: without_sections(module(uses="gone"))}, "gone"),
    "truncated": (lambda: {MODULE: module()[:600]}, "truncated"),
    "not a library": (lambda: {MODULE: b"version https://git-lfs" * 9}, "not a library"),
    "for another CPU": (lambda: with_b(HERE) | {MODULE: for_arm(module())}, "aarch64"),
    "beside it": (lambda: with_b(HERE), None),
    "no search path": (with_b, "libb.so"),
    "absolute search path too": (lambda: with_b("-Wl,-rpath,/build:${ORIGIN}"), None),
    "absolute search path only": (lambda: with_b("-Wl,-rpath,/build"), "libb.so"),
    "another folder": (lambda: with_b(f"{HERE}/../p.libs", at="p.libs/libb.so"), None),
    "through no folder": (lambda: with_b(f"{HERE}/gone/.."), "libb.so"),
    "platlib": (lambda: with_b(HERE, at="peer-1.0.data/platlib/p/libb.so"), None),
    "data": (lambda: with_b(f"{HERE}/../../..", at="peer-1.0.data/data/lib/libb.so"), None),
    "soname only": (lambda: with_b(HERE, at="p/libb.so.1.2"), "libb.so"),
    "missing": (lambda: {MODULE: with_b(HERE)[MODULE]}, "libb.so"),
    "link packed as text": (lambda: with_b(HERE, shipped=b"libb.so.1"), "not a shared library"),
    "needs another CPU's": (lambda: with_b(HERE, shipped=for_arm(c_library())), "libb.so"),
    "stale library": (lambda: with_b(HERE, shipped=c_library(defines="g")), "imports f"),
    "RPATH is inherited": (lambda: through_b(RPATH), None),
    "RUNPATH is not": (through_b, "libc1.so"),
    "from a sibling": (from_sibling, None),
    "same version": (lambda: versioned([NEW], c_library(NEW, defines="f")), None),
    "other version": (lambda: versioned([NEW], c_library(OLD, defines="f")), "version NEW"),
    "gone from its version": (lambda: versioned([NEW], c_library(NEW, defines="g")), "f@NEW"),
    "any version": (lambda: versioned([], c_library(NEW, defines="f")), None),
    "nodlopen": (lambda: {MODULE: module("-Wl,-z,nodlopen")}, "nodlopen"),
    "initial-exec TLS": (lambda: tls("initial-exec"), "thread-local"),
    "dynamic TLS": (lambda: tls("global-dynamic"), None),
}


@pytest.mark.parametrize("case", CASES)
def test_the_verdict_matches_the_real_loader(tmp_path, case):
    make_files, word = CASES[case]
    wheel = wheel_of(tmp_path, make_files())
    real, report = really_open(install(wheel, tmp_path), MODULE), audit(wheel)
    assert report.ok == (real.returncode == 0) == (word is None), (real.stderr, report.findings)
    assert (word or "") in report.error_lines


def random_files(chance):
    """Four libraries in two folders, with random needs, imports and search paths."""
    files, later = {}, []
    for number in (3, 2, 1, 0):
        needs = tuple(one for one in later if chance.random() < 0.6)
        uses = " ".join(f"f{n}" for n in range(1, 4) if n != number and chance.random() < 0.15)
        folders = chance.sample(["$ORIGIN", "$ORIGIN/../p", "$ORIGIN/../q", "/build"], 3)
        options = chance.choices([[], [RPATH]])[0] + chance.choices([[], [OLD]])[0]
        options += [f"-Wl,-rpath,{':'.join(folders)}"] if chance.random() < 0.7 else []
        if number:
            name = f"lib{'abcd'[number]}.so"
            options += [f"-Wl,-soname,{name}"] if chance.random() < 0.7 else []
            later.append((name, c_library(*options, defines=f"f{number}", uses=uses, needs=needs)))
            for folder in chance.choice(["p", "q", "pq"]):
                files[f"{folder}/{name}"] = later[-1][1]
        else:
            files[MODULE] = module(*options, uses=uses, needs=needs)
    return files


@pytest.mark.parametrize(
    "seeds", [range(16), pytest.param(range(16, 500), marks=pytest.mark.full)], ids=["few", "many"]
)
def test_random_libraries_resolve_as_the_loader_resolves_them(tmp_path, seeds):
    outcomes = set()
    for seed in seeds:
        files = random_files(random.Random(seed))
        wheel = wheel_of(tmp_path / str(seed), files)
        site, contents = install(wheel, wheel.parent), read_contents(wheel)
        scopes = Process(contents, read_claims(contents)[0], ()).scopes
        [scope] = (scope for scope in scopes if scope.root.shown_as == MODULE)
        references = (
            r for file in scope.loaded for r in file.linkage.references if r.name[0] == "f"
        )
        resolves = all(need.name == "libc.so.6" for need in scope.outside)
        resolves = resolves and all(map(scope.defines, references))
        real, report = really_open(site, MODULE), audit(wheel)
        assert resolves == (real.returncode == 0), (seed, real.stderr)
        if resolves:
            mapped = set(re.findall(rf"{SITE}/(\S+)", real.stdout))
            assert mapped == {file.shown_as for file in scope.loaded}, seed
        else:
            assert any(finding.check in ("needed", "symbol") for finding in report.findings), seed
        if report.errors:
            assert any(really_open(site, path).returncode for path in files), seed
        outcomes.add((resolves, report.ok))
    assert {(True, True), (False, False)} <= outcomes


def not_checked(report, check):
    return report.ok and messages(report, check, "warning").startswith("not checked")


def test_a_library_that_a_script_loads_first_is_not_checked(tmp_path):
    script = {"p/__init__.py": b"import ctypes; ctypes.CDLL(__path__[0] + '/libb.so')"}
    wheel = wheel_of(tmp_path, with_b() | script)
    assert really_open(install(wheel, tmp_path), "p/libb.so", MODULE).returncode == 0
    assert not_checked(audit(wheel), "needed")
    # Without a soname, the loader does not know it for the same library.
    wheel = wheel_of(tmp_path, with_b(shipped=c_library(defines="f")) | script)
    assert "libb.so" in really_open(install(wheel, tmp_path), "p/libb.so", MODULE).stderr
    assert "libb.so" in messages(audit(wheel), "needed")


def test_what_only_a_plug_in_or_a_program_needs_is_not_checked(tmp_path):
    needs = (library("libmpi.so.40"),)
    plug_in, program = c_library(needs=needs), c_library("-pie", "-DPROGRAM", needs=needs)
    for files in ({"p/transport_mpi.so": plug_in}, {"p/tool": program}):
        assert not_checked(audit(wheel_of(tmp_path, files | {MODULE: module()})), "needed")
    opener = {"p/__init__.py": b"import ctypes; ctypes.CDLL(__path__[0] + '/transport_mpi.so')"}
    for files in (
        {"p/transport_mpi.so": plug_in} | opener,
        {"peer-1.0.data/scripts/tool": program},
    ):
        report = audit(wheel_of(tmp_path, files | {MODULE: module()}))
        assert "libmpi.so.40" in messages(report, "needed")


def test_a_library_for_the_device_is_not_checked(tmp_path):
    files = {MODULE: module(), "p/op_impl/cpu/aicpu_kernel/libk.so": for_arm(c_library())}
    assert not_checked(audit(wheel_of(tmp_path, files)), "platform")


@pytest.mark.parametrize("form", ["wheel", "environment", "folder"])
@pytest.mark.parametrize("has", ["f", "g"])
def test_with_option_resolves_a_dependency(tmp_path, form, has):
    files = {MODULE: with_b(f"{HERE}/../dep")[MODULE]}
    wheel = wheel_of(tmp_path, files, fields=["Requires-Dist: dep"])
    assert not_checked(audit(wheel), "needed")
    if form == "folder":  # it stands for the machine, and for no requirement
        wheel = wheel_of(tmp_path, files)
    brought = {"dep/libb.so": library("libb.so", defines=has)[1]}
    dependency, prefix = wheel_of(tmp_path, brought, name="dep"), tmp_path / "environment"
    install(dependency, prefix)
    site = install(wheel, prefix)
    given = {"wheel": dependency, "environment": prefix, "folder": site / "dep"}[form]
    report = run_cli("audit", wheel, "--with", given, "--json").json
    assert report["ok"] == (really_open(site, MODULE).returncode == 0) == (has == "f")
    assert [f["check"] for f in report["findings"]] == ([] if has == "f" else ["symbol"])


def test_with_option_counts_only_what_the_wheel_requires(tmp_path):
    stranger = wheel_of(tmp_path, {"dep/libb.so": library("libb.so", defines="f")[1]}, name="dep")
    files = {MODULE: with_b(f"{HERE}/../dep")[MODULE]}
    assert "libb.so" in messages(audit(wheel_of(tmp_path, files), dependencies=stranger), "needed")
    wheel = wheel_of(tmp_path, files, fields=["Requires-Dist: dep>=2"])
    assert run_cli("audit", wheel, "--with", stranger).refused(2, "dep 1.0", "dep>=2")
    assert run_cli("audit", wheel, "--with", tmp_path / "gone").refused(2, "--with")


def test_only_a_library_may_not_have_an_executable_stack(tmp_path):
    for options, is_refused in (([], True), (["-pie", "-DPROGRAM"], False)):
        (tmp_path / "a").write_bytes(c_library("-Wl,-z,execstack", *options))
        assert re.search(r"GNU_STACK.*RWE", output_of("readelf", "-lW", tmp_path / "a"))
        report = audit(wheel_of(tmp_path, {"p/a.so": (tmp_path / "a").read_bytes()}))
        assert ("noexecstack" in messages(report, "stack")) == is_refused


@pytest.mark.parametrize("page", [4096, 16384, 65536])
def test_an_aarch64_library_must_fit_large_pages(tmp_path, page):
    options = ["--no-default-config", "--target=aarch64-linux-gnu", "-fuse-ld=lld", "-nostdlib"]
    options += ["-shared", "-fPIC", "-xc", "-DDEFINED=X(f)", "-DUSED=", "-DWEAK="]
    source, out = PROBES / "audit/library.c", tmp_path / "a.so"
    output_of(compilers().device, *options, f"-Wl,-z,max-page-size={page}", source, "-o", out)
    report = audit(wheel_of(tmp_path, {"a.so": out.read_bytes()}, TAG.replace("x86_64", "aarch64")))
    assert [f.check for f in report.errors] == ([] if page == 65536 else ["page-size"])
    assert report.ok or f"aligned to {page >> 10} KiB" in report.error_lines


@pytest.mark.parametrize("name", ["libc.so.6", "libstdc++.so.6"])
def test_symbols_agree_with_readelf(name):
    path = output_of("gcc", f"-print-file-name={name}").strip()
    rows = re.findall(
        r"(?m)(GLOBAL|WEAK|UNIQUE) +\w+ +(UND|\d+) ([^@\s]+)@*(\S*)",
        output_of("readelf", "-W", "--dyn-syms", path),
    )
    linkage = read_linkage(Path(path))
    exports = {(n, d.version or "") for n, kinds in linkage.exports.items() for d in kinds}
    assert exports - {(version, version) for version in linkage.defined_versions} == {
        (symbol, version) for _, section, symbol, version in rows if section != "UND"
    }
    assert {(r.name, r.version or "") for r in linkage.references} == {
        (symbol, version) for kind, at, symbol, version in rows if (kind, at) == ("GLOBAL", "UND")
    }
