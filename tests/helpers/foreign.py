"""Wheels as other tools make them, around libraries from real compilers."""

import base64
import functools
import hashlib
import tempfile
import zipfile
from pathlib import Path

import build_tools
from build_tools._build import provision

from helpers import REPOSITORY
from helpers.wheels import PROBES, output_of


@functools.cache
def compilers():
    recipe = build_tools.load_recipe("example_cuda", REPOSITORY)
    pinned = build_tools.load_lock(recipe).toolchains["cuda-13.2-linux-64"]
    cache = build_tools.Options().open_cache(build_tools.Reporter())
    return provision.provisioned(recipe, pinned, cache).compilers


def _linked(*command):
    with tempfile.TemporaryDirectory() as scratch:
        output_of(*command, "-shared", "-o", Path(scratch, "library.so"))
        return Path(scratch, "library.so").read_bytes()


@functools.cache
def cuda_library(archs, *options):
    codes = [
        f"-gencode=arch=compute_{arch.partition('_')[2]},code={arch}" for arch in archs.split()
    ]
    host = ["-ccbin", compilers().cxx, "-Xcompiler=-fPIC", "--cudart=none"]
    return _linked(compilers().device, *host, *codes, *options, PROBES / "audit/kernels.cu")


@functools.cache
def importer(symbol, *options):
    """A library that imports one symbol, from the machine's own g++."""
    source = PROBES / "audit/importer.cpp"
    return _linked("g++", "-fPIC", f'-DSYMBOL="{symbol}"', source, *options)


@functools.cache
def c_library(*options, defines="", uses="", weak="", needs=()):
    """From the machine's own gcc. `needs` has the name and bytes of each library to link it to."""
    lists = {"DEFINED": defines, "USED": uses, "WEAK": weak}
    macros = [f"-D{key}={' '.join(f'X({n})' for n in lists[key].split())}" for key in lists]
    with tempfile.TemporaryDirectory() as scratch:
        for name, content in needs:
            Path(scratch, name).write_bytes(content)
        linking = [f"-L{scratch}", "-Wl,--no-as-needed", *(f"-l:{name}" for name, _ in needs)]
        source, out = PROBES / "audit/library.c", Path(scratch, "out")
        kind = [] if "-pie" in options else ["-shared"]
        output_of("gcc", "-fPIC", *kind, *macros, source, *linking, *options, "-o", out)
        return out.read_bytes()


def make_wheel(
    folder,
    files,
    tag="py3-none-linux_x86_64",
    torch=">=2.10",
    after_record=(),
    fields=(),
    name="peer",
):
    """With `torch=None` it does not require torch. `fields` are further lines of METADATA."""
    info = f"{name}-1.0.dist-info"
    lines = ["Metadata-Version: 2.1", f"Name: {name}", "Version: 1.0", *fields]
    lines += [] if torch is None else [f"Requires-Dist: torch{torch}"]
    files = {
        f"{info}/METADATA": "".join(f"{line}\n" for line in lines).encode(),
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: {tag}\n".encode(),
    } | files
    record = "".join(f"{name},sha256={_hash(data)},{len(data)}\n" for name, data in files.items())
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{name}-1.0-{tag}.whl"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for member, data in (files | {f"{info}/RECORD": record} | dict(after_record)).items():
            if data is not None:
                archive.writestr(member, data)
    return path


def _hash(data):
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()


def messages(report, check, severity="error"):
    found = (f for f in report.findings if (f.check, f.severity) == (check, severity))
    return "\n".join(finding.message for finding in found)
