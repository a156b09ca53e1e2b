"""What the audit knows of torch, against the real torch that the tests run with."""

import importlib.metadata
import re
import sys
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.version import Version

import build_tools
from build_tools import audit
from build_tools._audit.torch_symbols import SHIM, shim, torch_may_export

from helpers import REPOSITORY
from helpers.foreign import c_library, make_wheel, messages
from helpers.wheels import output_of

TORCH = importlib.metadata.distribution("torch")
LIBTORCH = Path(TORCH.locate_file("torch/lib/libtorch_cpu.so"))


def linked_to_torch(uses="", **settings):
    stub = c_library("-Wl,-soname,libtorch_cpu.so")
    return {"p/a.so": c_library(uses=uses, needs=(("libtorch_cpu.so", stub),), **settings)}


def test_the_tables_agree_with_the_installed_torch():
    listed = output_of("nm", "-D", "--defined-only", "--without-symbol-versions", LIBTORCH)
    exports, release = set(re.findall(r"(?m)\S+$", listed)), Version(TORCH.version).release[:2]
    on_every_device = {name for name in shim().added if not re.search("cuda|mkldnn", name)}
    expected = {name for name in on_every_device if shim().added[name] <= release}
    assert exports & on_every_device == expected
    assert set(filter(SHIM.match, exports)) <= set(shim().added)
    assert all(map(torch_may_export, (n for n in exports if re.match(r"_ZNK?(2at|3c10)", n))))


@pytest.mark.parametrize(
    ("symbol", "torch", "verdict"),
    [
        ("torch_from_blob", ">=2.11", None),
        ("torch_from_blob", ">=2.10", "error"),
        ("torch_from_blob", ">=2.10.0a0", "error"),
        ("torch_from_blob", "==2.10.0a0+abc", "error"),
        ("torch_from_blob", ">=2.11.0a0", "not checked"),
        ("torch_from_blob", None, "error"),
        ("torch_call_dispatcher", ">=2.11.0a0", None),
        ("aoti_torch_tensor_to_ivalue", ">=2.9", "error"),  # its header has no version guard
        ("aoti_torch_get_dim", ">=2.9", None),
        ("aoti_torch_get_dim", ">=2.4", "not checked"),
        ("torch_from_a_later_release", ">=2.10", "not checked"),
    ],
)
def test_a_shim_function_against_the_allowed_releases(tmp_path, symbol, torch, verdict):
    report = audit(make_wheel(tmp_path, linked_to_torch(symbol), torch=torch))
    found = [f for f in report.findings if f.check == "torch-version" and symbol in f.message]
    kinds = ["error" if f.severity == "error" else f.message.partition(":")[0] for f in found]
    assert (kinds, report.ok) == ([verdict] if verdict else [], verdict != "error")


def test_a_weak_import_or_a_script_that_asks_for_the_version_is_no_error(tmp_path):
    assert audit(make_wheel(tmp_path, linked_to_torch(weak="torch_from_blob"))).findings == ()
    script = {"p/__init__.py": b"if torch.__version__ >= '2.11': torch.ops.load_library('a.so')"}
    files = linked_to_torch("torch_from_blob") | script
    assert audit(make_wheel(tmp_path, files, torch=None)).ok
    assert not audit(make_wheel(tmp_path, files, torch=">=2.10")).ok


def test_markers_choose_the_requirement(tmp_path):
    fields = [
        'Requires-Dist: torch>=2.11; platform_machine == "x86_64"',
        'Requires-Dist: torch==2.9.1; platform_machine == "aarch64"',
        'Requires-Dist: torch==2.8.0; extra == "old"',
    ]
    wheel = make_wheel(tmp_path, linked_to_torch("torch_from_blob"), torch=None, fields=fields)
    assert audit(wheel).findings == ()
    fields[0] = fields[0].replace("2.11", "2.10")
    wheel = make_wheel(tmp_path, linked_to_torch("torch_from_blob"), torch=None, fields=fields)
    assert messages(audit(wheel), "torch-version")


def test_a_missing_function_of_the_fork_is_not_blamed_on_torch(tmp_path):
    symbol = "_Z11run_mha_fwdN2at6TensorE"
    report = audit(make_wheel(tmp_path, linked_to_torch(symbol), torch="==2.13.0"))
    assert [(f.check, "run_mha_fwd(at::Tensor)" in f.message) for f in report.findings] == [
        ("symbol", True)
    ]


def test_with_option_finds_a_symbol_that_the_installed_torch_lacks(tmp_path):
    there, gone = "_ZN2at15get_num_threadsEv", "_ZN2at4goneEv"
    wheel = make_wheel(tmp_path, linked_to_torch(f"{there} {gone}"), torch=f"=={TORCH.version}")
    assert "not checked" in messages(audit(wheel), "torch-abi", "warning")
    assert "imports at::gone(), which" in messages(audit(wheel, dependencies=sys.prefix), "symbol")


def test_our_requirement_allows_a_torch_built_from_source():
    recipe = build_tools.load_recipe("example", REPOSITORY)
    admitted = Requirement(recipe.torch_requirement).specifier
    versions = ["2.9.1", "2.10.0a0+b558c986e8.nv25.11", "2.10.0", "2.16.0a0+git1234"]
    assert list(admitted.filter(versions, prereleases=True)) == versions[1:]
