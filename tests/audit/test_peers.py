"""Other projects' wheels from the package index."""

import re
import runpy
import zipfile

import pytest

from build_tools import audit

from helpers import REPOSITORY
from helpers.foreign import compilers, messages
from helpers.wheels import output_of

peer = runpy.run_path(REPOSITORY / "benchmarks/audit_speed.py")["peer"]


def test_sgl_flash_mla_has_four_archs_and_too_old_a_tag():
    report = audit(peer("sgl-flash-mla"))
    assert report.archs == ("sm_90a", "sm_100a", "sm_103a", "sm_107a")
    assert re.search(r"GLIBCXX_.*too new for the tag manylinux2014", messages(report, "libstdc++"))


def test_tokenspeed_flashmla_imports_torch_s_cpp():
    report = audit(peer("tokenspeed-flashmla"))
    assert "56 C++ torch symbols" in messages(report, "torch-abi", "warning")


@pytest.mark.parametrize(
    "name",
    ["sgl-flash-mla", "tokenspeed-flashmla", pytest.param("sglang-kernel", marks=pytest.mark.full)],
)
def test_archs_agree_with_cuobjdump(tmp_path, name):
    libraries = [binary for binary in audit(peer(name)).binaries if binary.code]
    assert libraries
    for library in libraries:
        with zipfile.ZipFile(peer(name)) as archive:
            path = archive.extract(library.path, tmp_path)
        dump = output_of(compilers().device.with_name("cuobjdump"), "-res-usage", path)
        found = re.findall(r"Fatbin (elf|ptx) code:\n=+\narch = sm_(\w+)", dump)
        prefixes = {"elf": "sm_", "ptx": "compute_"}
        assert {prefixes[kind] + arch for kind, arch in found} == set(library.code)
