"""A real op package from the vLLM project's wheel, and stand-ins for the CANN around it."""

import re
import shutil
import zipfile

import tomlkit

import build_tools
from build_tools._backends.ascend.versions import VERSIONS
from build_tools._sources.pypi import cached_archive

from helpers import REPOSITORY, snapshot, write_files
from helpers.wheels import PROBES, output_of

VLLM_ASCEND = (
    "vllm-ascend",
    "0.23.0",
    "4f0d25d3b6d8ae85753b53d4bd8d910418865baf413fa779b87012ad1a4a3f87",
)
VENDOR = "vllm_ascend/_cann_ops_custom/vendors/custom_transformer/"
KERNELS = "op_impl/ai_core/tbe/kernel"
STAND_INS = PROBES / "stand_ins"
# As CANN's own, it ends with a failing command.
SET_UP = """export PATH="$ASCEND_HOME_PATH/compiler:$PATH"
export PYTHONPATH="$ASCEND_HOME_PATH/python:$PYTHONPATH"; false"""


def download(name, version, sha256):
    cache = build_tools.Options().open_cache(build_tools.Reporter())
    return cached_archive(name, version, sha256, cache)


def unpack_real_op_package(folder):
    """Without the kernels and sources of its other operators."""
    others = re.compile(r"(kernel/ascend910b|transformer_impl/\w+)/(?!sparse_flash_attention)")
    with zipfile.ZipFile(download(*VLLM_ASCEND)) as wheel:
        names = [n for n in wheel.namelist() if n.startswith(VENDOR) and not others.search(n)]
        files = {n.removeprefix(VENDOR): wheel.read(n) for n in names if not n.endswith("/")}
    return write_files(folder, files)


def stand_in_cann(root, version="9.1.0", script=SET_UP):
    """Its compiler and the Python packages that it needs are empty files."""
    files = {"bin/setenv.bash": script, "opp/version.info": "", "compiler/bisheng": ""}
    files |= {f"python/{module}.py": "" for module in VERSIONS["python_packages"]}
    write_files(root, files | {"compiler/version.info": f"Version={version}\nversion_dir=cann\n"})
    (root / "compiler/bisheng").chmod(0o755)
    return root


def npu_sfa_over_a_stand_in_project(root):
    """The recipe's own files. The project installs the `real_op_package` folder of its CANN.

    That package has A2 kernels only, and its operator has no prefix.
    """
    folder = shutil.copytree(REPOSITORY / "kernels/npu_sfa", root / "kernels/npu_sfa")
    recipe = tomlkit.parse((folder / "kernel.toml").read_text())
    recipe["source"], recipe["library"]["archs"] = {"path": "../../fork"}, ["A2"]
    del recipe["sources"], recipe["toolchain"], recipe["op_package"]["prefix"]
    write_files(folder, {"kernel.toml": tomlkit.dumps(recipe)})
    definition = {"sparse_flash_attention/op_host/def.cpp": '"ascend910b" "ascend910_93"'}
    write_files(root / "fork/csrc", snapshot(STAND_INS / "cann_project") | definition)
    return root


def stand_in_libraries(library, folder):
    """For each CANN library that `library` needs. Any function not in nnopbase.cpp returns 0."""
    folder.mkdir()
    own = STAND_INS / "cann/nnopbase.cpp"
    rows = map(str.split, output_of("readelf", "-W", "--dyn-syms", library).splitlines())
    undefined = {r[7]: r[3] for r in rows if r[4:7] == ["GLOBAL", "DEFAULT", "UND"] and len(r) == 8}
    forms = {"TLS": "__thread char {}[64] {};", "OBJECT": "char {}[64] {};"}
    lines = [
        forms.get(kind, "long {0}(void) {1}; long {0}(void) {{ return 0; }}").format(
            f"symbol{index}", f'__asm__("{name}")'
        )
        for index, (name, kind) in enumerate(undefined.items())
        if f" {name}(" not in own.read_text()
    ]
    write_files(folder, {"rest.c": "\n".join(lines)})
    needed = re.findall(r"NEEDED.*\[(lib\w+\.so)\]", output_of("readelf", "-d", library))
    for name in (*needed, "libtorch_npu.so"):
        sources = (
            [own, "-x", "c", folder / "rest.c"] if name == "libnnopbase.so" else ["-lnnopbase"]
        )
        options = ("-shared", "-fPIC", f"-L{folder}", f"-Wl,-soname,{name},--no-as-needed")
        output_of("g++", *options, *sources, "-o", folder / name)
    return [str(folder / name) for name in (*needed, "libtorch_npu.so")]
