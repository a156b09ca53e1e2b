"""Wheels as other tools make them, around libraries from real compilers."""

import base64
import functools
import hashlib
import tempfile
import zipfile
from pathlib import Path

import build_tools
from build_tools._toolchains import provide

from helpers import REPOSITORY
from helpers.wheels import PROBES, output_of


@functools.cache
def compilers():
    recipe = build_tools.load_recipe("example_cuda", REPOSITORY)
    [pinned] = build_tools.load_lock(recipe).toolchains.values()
    cache = build_tools.Options().open_cache(build_tools.Reporter())
    return provide.provisioned(recipe, pinned, cache).compilers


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
    return _linked(compilers().nvcc, *host, *codes, *options, PROBES / "audit/kernels.cu")


@functools.cache
def importer(symbol, *options):
    """A library that imports one symbol, from the machine's own g++."""
    source = PROBES / "audit/importer.cpp"
    return _linked("g++", "-fPIC", f'-DSYMBOL="{symbol}"', source, *options)


def make_wheel(folder, files, tag="py3-none-linux_x86_64", torch=">=2.10", after_record=()):
    info = "peer-1.0.dist-info"
    files = files | {
        f"{info}/METADATA": f"Name: peer\nVersion: 1.0\nRequires-Dist: torch{torch}\n".encode(),
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nTag: {tag}\n".encode(),
    }
    record = "".join(f"{name},sha256={_hash(data)},{len(data)}\n" for name, data in files.items())
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"peer-1.0-{tag}.whl"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in (files | {f"{info}/RECORD": record} | dict(after_record)).items():
            if data is not None:
                archive.writestr(name, data)
    return path


def _hash(data):
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()


def messages(report, check, severity="error"):
    found = (f for f in report.findings if (f.check, f.severity) == (check, severity))
    return "\n".join(finding.message for finding in found)
