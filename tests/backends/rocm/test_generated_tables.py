"""Later AITER's shape: a header made from its tables, and composable_kernel as a submodule.

`LaterAiter` and its kernels are ours. No kernel runs: a stand-in HIP runtime says what is launched.
"""

import shutil

import pytest
import tomlkit

import build_tools
from build_tools._build.kernel_tables import check_tables
from build_tools._build.launchers import launcher_warnings

from helpers import REPOSITORY, snapshot
from helpers.bump import Pinned, statuses
from helpers.git import Repository
from helpers.rocm import COLUMNS, LOCK, code_object, stand_in_runtime
from helpers.wheels import PROBES, Wheel
from helpers.workspace import FORK, Workspace, run_cli

ARCHS, CK = ("gfx950", "gfx942"), "3rdparty/composable_kernel"
QH16, QH32 = (f"mla_a8w8_qh{heads}_qseqlen4_gqaratio{heads}_ps" for heads in (16, 32))
GENERATE = {
    "run": ["python", "hsa/codegen.py", "-m", "mla", "--output_dir", "csrc/include"],
    "env": {"AITER_GPU_ARCHS": ";".join(ARCHS)},
}
RECIPE = {
    "source": {"only": ["LICENSE", "demo", "csrc", "hsa/codegen.py", "hsa/*/mla", CK]},
    "library": {"backend": "rocm", "archs": ARCHS, "include": ["csrc/include", f"{CK}/include"]},
    "units": [{"sources": ["csrc/py_itfs_cu/*.cu"]}],
    "tables": {"mla": {"csv": "hsa/{arch}/mla/mla_asm.csv"}},
    "generate": [GENERATE],
}


def symbol(name):
    return f"_ZN5aiter{len(name)}{name}E"


def row(name, heads):
    return f"fp8,fp8,{heads},1,4,0,0,{symbol(name)},{name}.co\n"


def ck_header(version):
    text = f"namespace ck_tile {{ constexpr int warp_size = 64, version = {version}; }}\n"
    return {"include/ck_tile/core.hpp": text}


class LaterAiter(Pinned):
    def __init__(self, workspace, folder):
        super().__init__(workspace, folder / "aiter")
        self.ck = Repository(folder / "ck", {"LICENSE": "CK's terms.\n", **ck_header(1)})
        self.remote.add_submodule(self.ck, CK)
        files = snapshot(PROBES / "table_driven") | {p: None for p in FORK if "csrc" in p}
        for arch in ARCHS:
            files[f"hsa/{arch}/mla/mla_asm.csv"] = COLUMNS + row(QH16, 16)
            files[f"hsa/{arch}/mla/{QH16}.co"] = code_object(symbol(QH16), arch)
        self.pin(files, **RECIPE)
        loader = (PROBES / "table_driven/csrc/include/loader.h").read_text()
        loader = loader.replace("<cstdlib>", "<kernel_wheels/wheel_files.h>").replace(
            'std::getenv("AITER_ASM_DIR") + gpu_arch()',
            "kernel_wheels::code_object_folder(gpu_arch())",
        )
        self.patch({"csrc/include/loader.h": loader})

    def add_qh32(self):
        self.remote.commit(
            {
                "hsa/gfx950/mla/mla_asm.csv": COLUMNS + row(QH16, 16) + row(QH32, 32),
                f"hsa/gfx950/mla/{QH32}.co": code_object(symbol(QH32), "gfx950"),
            }
        )

    def move_submodule(self):
        commit = self.ck.commit(ck_header(2))
        self.remote.git("submodule", "update", "--quiet", "--remote")
        self.remote.commit()
        return commit

    def warnings(self):
        return [text for text in self.bump()["warnings"] if "wheel.version" not in text]


@pytest.fixture
def fork(workspace, tmp_path):
    return LaterAiter(workspace, tmp_path)


def test_a_new_row_reaches_the_header_the_plan_and_the_commit_message(fork):
    repository = fork.as_repository()
    fork.add_qh32()
    commit = fork.move_submodule()
    report = fork.bump("--commit", "--wheel-version", "1.1")
    assert (report["warnings"], statuses(report)) == ([], {"0001-change.patch": "applied"})
    assert [pin["new"] for pin in report["nested"]] == [commit]
    assert fork.built("csrc/include/asm_mla_configs.hpp").count(symbol(QH32)) == 1
    rows = {table["arch"]: table["rows"] for table in fork.workspace.plan()["tables"]}
    assert rows == {"gfx950": 2, "gfx942": 1}
    assert "qType=fp8 kvType=fp8 Gqa=32 ps=1 qSeqLen=4" in repository.git("log", "-1")


def test_a_new_row_without_its_kernel_stops_the_bump(fork):
    fork.add_qh32()
    fork.remote.commit({f"hsa/gfx950/mla/{QH32}.co": None})
    before = fork.state()
    [problem] = fork.bump(code=1)["problems"]
    assert f"row 2: the source has no hsa/gfx950/mla/{QH32}.co" in problem
    assert "`source.only`" in problem
    assert fork.state() == before


def test_a_generator_that_leaves_out_an_arch_is_noticed(fork):
    fork.pin(**RECIPE | {"generate": [GENERATE | {"env": {"AITER_GPU_ARCHS": "gfx942"}}]})
    fork.add_qh32()
    [warning] = fork.warnings()
    assert f"lists {QH32}.co, but no compiled file names the kernel" in warning
    assert "`env` of [[generate]]" in warning


def test_a_fallback_that_lacks_a_kernel_of_the_launcher_is_noticed(fork):
    header, tables = "csrc/include/asm_mla_configs.hpp", {"csv": "hsa/{arch}/mla/none.csv"}
    names = f'"{symbol(QH16)}", "{QH16}.co",\n// "{QH32}.co" comes later\n'
    fork.workspace.write({"kernels/demo/ours.csv": COLUMNS + row(QH16, 16)})
    recipe = RECIPE | {"generate": [], "tables": {"mla": tables | {"fallback": "ours.csv"}}}
    fork.pin({header: names}, **recipe)
    fork.add_qh32()
    assert fork.warnings() == []
    fork.remote.commit({header: names.replace("// ", "")})
    assert fork.warnings() == [
        f"the compiled code names {QH32}.co, which the wheel does not ship. Add a row to ours.csv."
    ]


def test_a_submodule_that_moves_under_a_further_pin_is_noticed(fork):
    pin = {"git": str(fork.ck.path), "commit": fork.ck.head, "at": CK}
    fork.pin(**RECIPE, sources={"ck": pin})
    fork.add_qh32()
    assert fork.warnings() == []
    commit = fork.move_submodule()
    assert fork.warnings() == [
        f"the fork now pins {CK} at {commit}, but [sources.ck] takes its place; "
        "`bump demo:ck` moves that"
    ]
    assert "version = 1" in fork.built(f"{CK}/include/ck_tile/core.hpp")
    fork.bump("demo:ck", pin=commit)
    assert "version = 2" in fork.built(f"{CK}/include/ck_tile/core.hpp")


@pytest.mark.full
def test_the_wheel_after_the_bump_ships_and_selects_the_qh32_kernel(tmp_path):
    workspace = Workspace(tmp_path / "workspace")
    fork = LaterAiter(workspace, tmp_path)
    shutil.copy(LOCK, workspace.lock_path)  # spares solving a toolchain
    shapes = (REPOSITORY / "kernels/aiter_mla/python/aiter_mla/shapes.py").read_text()
    workspace.write({"kernels/demo/python/shapes.py": shapes.replace("aiter_mla", "demo")})
    before = Wheel(workspace.build("--out", tmp_path / "before").path)
    fork.add_qh32()
    fork.move_submodule()
    assert fork.bump("--verify")["verified"]["archs"] == sorted(ARCHS)
    after = workspace.build("--locked")

    shipped = f"demo/_C/code_objects/gfx950/mla/{QH32}.co"
    assert [name for name in (*before.names, *after.names) if QH32 in name] == [shipped]
    assert (after.site / shipped).read_bytes() == code_object(symbol(QH32), "gfx950")
    assert any(name.endswith(f"{CK}/LICENSE") for name in after.names)
    assert build_tools.audit(after.path).ok
    runtime = stand_in_runtime(tmp_path, 7)

    def decode(wheel, arch):
        code = f"""import os, demo, shapes
os.environ['STAND_IN_ARCH'] = '{arch}:xnack-'
fp8 = torch.float8_e4m3fnuz if '{arch}' == 'gfx942' else torch.float8_e4m3fn
print(demo.ck_version(), shapes.supports('{arch}', fp8, fp8, 32, 4), flush=True)
try:
    demo.decode_fp8(32, 4)
except RuntimeError as error:
    print(error)"""
        return wheel.python(runtime + code).splitlines()

    assert decode(before, "gfx950") == ["1 False", "no kernel for 32 heads on gfx950"]
    assert decode(after, "gfx942") == ["2 False", "no kernel for 32 heads on gfx942"]
    launch = f"launched {symbol(QH32)} from {after.site / shipped}"
    assert decode(after, "gfx950") == ["2 True", launch]

    workspace.recipe_path.write_text(workspace.recipe_path.read_text().replace("gfx950;", ""))
    workspace.build()
    assert "no compiled file names the kernel" in workspace.last.err


@pytest.mark.full
def test_the_shipped_recipe_moves_from_its_archive_to_such_a_repository(tmp_path):
    """The repository has the archive's own sources, laid out as AITER's is. Nothing is compiled."""
    root = tmp_path / "workspace"
    for kind in ("kernels", "patches"):
        shutil.copytree(REPOSITORY / kind / "aiter_mla", root / kind / "aiter_mla")
    recipe = build_tools.load_recipe("aiter_mla", root)
    tree = build_tools.fetch(recipe)
    files = {path.removeprefix("aiter_meta/"): tree.read(path) for path in tree.files}
    ck = {p.removeprefix(f"{CK}/"): files.pop(p) for p in list(files) if p.startswith(CK)}
    table = (recipe.folder / "mla_asm.csv").read_text().partition("\n")[2]
    files["csrc/py_itfs_cu/asm_mla.cu"] += b'\n#include "asm_mla_configs.hpp"\n'
    files |= {
        "hsa/codegen.py": (PROBES / "table_driven/hsa/codegen.py").read_text(),
        "hsa/gfx942/mla/mla_asm.csv": table,
        "hsa/gfx950/mla/mla_asm.csv": table + row(QH32, 32),
        f"hsa/gfx950/mla/{QH32}.co": code_object(symbol(QH32), "gfx950"),
    }
    remote = Repository(tmp_path / "aiter", files)
    remote.add_submodule(Repository(tmp_path / "ck", ck), CK)
    bump = ("-C", root, "bump", "aiter_mla", "--git", remote.path, "--pin", "main", "--json")
    stopped = run_cli(*bump)
    assert stopped.code == 1
    assert "[[generate]]" in stopped.json["problems"][0]

    text = recipe.path.read_text().replace("only = [", 'only = [\n  "hsa/codegen.py",')
    recipe.path.write_text(text + "\n" + tomlkit.dumps({"generate": [GENERATE]}))
    done = run_cli(*bump)
    assert done.code == 0
    assert [[row["Gqa"] for row in change["added"]] for change in done.json["tables"]] == [["32"]]
    plan = build_tools.plan(build_tools.load_recipe("aiter_mla", root))
    assert {patch.status for patch in plan.patches} == {"applied"}
    assert [(table.from_fork, len(table.rows)) for table in plan.tables] == [(True, 17), (True, 16)]
    assert symbol(QH32).encode() in plan.sources.read("csrc/include/asm_mla_configs.hpp")


@pytest.mark.full
def test_one_of_aiter_s_own_generators_runs_with_pandas(workspace):
    """The pinned archive has none for MLA yet, but has one for paged attention."""
    pin = build_tools.load_recipe("aiter_mla", REPOSITORY).source
    folder, include = "aiter_meta/hsa/gfx950/pa", "aiter_meta/csrc/include"
    unit = "aiter_meta/csrc/py_itfs_cu/asm_pa.cu"
    source = {key: getattr(pin, key) for key in ("pypi", "version", "sha256")}
    run = ["python", f"{folder}/codegen.py", "--output_dir", include]
    workspace.recipe(
        wheel={"packages": []},
        source=source | {"only": ["LICENSE", folder, include, unit]},
        library={"backend": "rocm", "archs": ["gfx950"], "include": [include]},
        units=[{"sources": [unit]}],
        tables={"pa": {"csv": f"{folder}/pa_asm.csv", "file_column": "knl_file"}},
        generate=[{"run": run, "requires": ["pandas"]}],
    )
    plan = build_tools.plan(workspace.load())
    check_tables(plan)
    header = plan.sources.read(f"{include}/asm_pa_configs.hpp").decode()
    assert {row["knl_name"] in header for row in plan.tables[0].rows} == {True}
    assert list(launcher_warnings(plan)) == []
