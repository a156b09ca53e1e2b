"""The shipped recipe, unedited, through the real project's CMake and Python scripts.

CANN's headers, libraries, op_build and opc are stand-ins, so no source of the operator is compiled.
"""

import json
import platform
import shutil
import venv

import pytest

from helpers import REPOSITORY, write_files
from helpers.ascend import KERNELS, STAND_INS, stand_in_cann
from helpers.wheels import Wheel, output_of, skip_optimizing_the_bridge
from helpers.workspace import run_cli

HEADERS = """include/toolchain/dlog_pub.h pkg_inc/op_common/op_host/util/opbase_export.h
include/platform/platform_info.h include/register/register.h include/acl/acl.h include/securec.h
pkg_inc/runtime/rt_external.h include/aclnn/aclnn_base.h include/aclnn/opdev/op_errno.h
include/tiling/tiling_api.h include/exe_graph/runtime/tiling_context.h"""
SHARED = """ascendalog unified_dlog ops_base platform register opp_registry exe_graph graph
graph_base error_manager metadef nnopbase c_sec profapi ge_common_base ascend_dump"""


def cann_for_the_real_project(root, real_op_package, proxy):
    script = f"""export PATH="$ASCEND_HOME_PATH/compiler:$PATH"
    export CXX="$ASCEND_HOME_PATH/compiler/empty_cxx"
    export http_proxy=http://{proxy} https_proxy=http://{proxy}"""
    host = stand_in_cann(root, script=script) / f"{platform.machine()}-linux"
    write_files(host, dict.fromkeys(HEADERS.split(), ""))
    write_files(
        host / "lib64", {f"lib{n}.a": "!<arch>\n" for n in ("tiling_api", "rt2_registry", "c_sec")}
    )
    for name in SHARED.split():
        file = f"lib{name}.so"
        output_of(
            "gcc", "-shared", "-xc", "/dev/null", f"-Wl,-soname,{file}", "-o", host / "lib64" / file
        )
    links = {name: host / name for name in ("include", "lib64", "pkg_inc")}
    links |= {f"compiler/{name}": STAND_INS / "cann" / name for name in ("opc", "empty_cxx")}
    links |= {"tools/opbuild/op_build": STAND_INS / "cann/op_build"}
    links |= {"real_op_package": real_op_package}
    for language in ("gcc", "g++"):
        links[f"toolkit/toolchain/hcc/bin/aarch64-target-linux-gnu-{language}"] = shutil.which(
            language
        )
    for name, target in links.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).symlink_to(target)
    return root


@pytest.mark.full
def test_the_real_project_builds_a_renamed_operator_with_the_provisioned_python(
    real_op_package, tmp_path, monkeypatch, server, cache
):
    for part in ("kernels/npu_sfa", "patches/npu_sfa"):
        shutil.copytree(REPOSITORY / part, tmp_path / part)
    plain = tmp_path / "cache"  # the project fails at a path with a space
    plain.mkdir()
    for shared in ("toolchains", "downloads", "sccache"):
        (plain / shared).symlink_to((cache / shared).resolve())
    cann = cann_for_the_real_project(tmp_path / "cann", real_op_package, server.address)
    skip_optimizing_the_bridge(monkeypatch)
    monkeypatch.setenv("KERNEL_WHEELS_CACHE", str(plain))
    monkeypatch.setenv("ASCEND_HOME_PATH", str(cann))
    # As under pip: a Python without packages comes first, and PYTHONPATH hides any others.
    venv.create(tmp_path / "bare", symlinks=True)
    monkeypatch.setenv("PATH", str(tmp_path / "bare/bin"), prepend=":")
    hidden = write_files(tmp_path / "isolation", {"numpy.py": "raise ImportError"})
    monkeypatch.setenv("PYTHONPATH", str(hidden), prepend=":")
    run = run_cli("-C", tmp_path, "build", "npu_sfa", "--json")
    assert run.code == 0, run.err

    [built] = run.json["wheels"]
    wheel = Wheel(built["wheel"])
    vendor = wheel.site / "npu_sfa/_C/op_package/vendors/kw_transformer"
    folders = [
        (g["arch"], g["folder"].partition(KERNELS)[2]) for g in built["audit"]["code_folders"]
    ]
    assert folders == [
        ("A2", "/ascend910b/kw_sparse_flash_attention"),
        ("A3", "/ascend910_93/kw_sparse_flash_attention"),
    ]
    for soc in ("ascend910b", "ascend910_93"):
        table = vendor / KERNELS / "config" / soc / "binary_info_config.json"
        assert list(json.loads(table.read_text())) == ["KwSparseFlashAttention"]
    assert (vendor / "version.info").read_text() == "custom_opp_compiler_version=9.1.0\n"
    assert "/scipy-" in (tmp_path / "kernels/npu_sfa/kernel.lock").read_text()
