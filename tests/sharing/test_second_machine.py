"""A machine takes wheels and steps that another has built."""

import json
import shutil
import zipfile
from types import SimpleNamespace

import pytest

import build_tools
from build_tools._sharing.store import Entry, entry_key, open_store

from helpers import REPOSITORY, wheels
from helpers.git import Repository
from helpers.redis import Redis
from helpers.stores import Machine, Minio, Proxy, compiled, set_variables
from helpers.workspace import ANSWER, run_cli

CALL = "import demo; print(demo.answer())"
FORK = {
    "csrc/answer.cpp": '#include "value.h"\n#if __has_include("more.h")\n#define MORE 100\n#endif\n'
    "#ifndef MORE\n#define MORE 0\n#endif\nint answer() { return VALUE + MORE; }\n",
    "include/value.h": "#define VALUE 42\n",
}
UNITS = [{"sources": ["csrc/*.cpp"], "include": ["include"]}]


@pytest.fixture(scope="module")
def colleague(tmp_path_factory):
    folder = tmp_path_factory.mktemp("colleague")
    machine = Machine(folder)
    machine.write_fork(FORK)
    machine.recipe(units=UNITS)
    with pytest.MonkeyPatch.context() as patch:
        wheels.skip_optimizing_the_bridge(patch)
        patch.setenv("SCCACHE_DIR", str(folder / "store"))
        result = machine.built()
        yield SimpleNamespace(machine=machine, result=result, store=folder / "store")


@pytest.fixture
def store(colleague, tmp_path, monkeypatch):
    """A copy of the colleague's."""
    monkeypatch.setenv("SCCACHE_DIR", str(shutil.copytree(colleague.store, tmp_path / "store")))
    return tmp_path / "store"


@pytest.fixture
def runner(colleague, tmp_path):
    return Machine(tmp_path / "a runner", like=colleague.machine)


def opened_store():
    return open_store(build_tools.Options().open_cache(build_tools.Reporter()))


def test_a_hit_needs_no_toolchain(colleague, store, tmp_path, monkeypatch):
    monkeypatch.setenv("KERNEL_WHEELS_CONDA_CHANNEL", (tmp_path / "no channel").as_uri())
    runner = Machine(tmp_path / "bare", like=colleague.machine, has_compilers=False)
    result = runner.built("--locked")
    assert (result["reused_from"], result["audit"]["ok"]) == ("store", True)
    own = ("wheel", "log", "audit", "lock_changes", "timings", "compile_cache", "reused_from")
    assert result | dict.fromkeys(own) == colleague.result | dict.fromkeys(own)
    assert runner.wheel.path.read_bytes() == colleague.machine.wheel.path.read_bytes()
    assert not (runner.cache / "toolchains").exists()
    assert runner.built("--offline")["reused_from"] == "cache"


def test_only_steps_that_read_an_edited_file_run(store, runner):
    runner.write_fork({"include/value.h": "#define VALUE 43\n"})
    assert compiled(runner.built()) == ["csrc/answer.cpp"]
    assert runner.wheel.python(CALL) == "43"


@pytest.mark.full
@pytest.mark.parametrize(
    ("added", "answer"),
    [({"csrc/value.h": "#define VALUE 7\n"}, "7"), ({"csrc/more.h": ""}, "142")],
)
def test_a_new_file_that_an_include_finds(store, runner, added, answer):
    runner.write_fork(added)
    runner.built()
    assert runner.wheel.python(CALL) == answer


@pytest.mark.full
@pytest.mark.parametrize("outside", ["file", "processor"])
def test_what_depends_on_the_machine_is_not_shared(store, runner, tmp_path, outside):
    (tmp_path / "outside.h").write_text("#define VALUE 1\n")
    if outside == "file":
        runner.write_fork({"include/value.h": f'#include "{tmp_path}/outside.h"\n'})
    else:
        runner.recipe(units=[UNITS[0] | {"cxx_flags": ["-march=native"]}])
    assert runner.built()["inputs_hash"] is None
    assert "csrc/answer.cpp" in compiled(Machine(tmp_path / "third", like=runner).built())


def test_damaged_entries_are_misses_and_are_replaced(colleague, store, runner, tmp_path):
    for path in store.glob("kernel-wheels/*/*"):
        path.write_bytes(path.read_bytes()[:-1])
    result = runner.built()
    assert "is not used: it is damaged" in runner.last.err
    assert (compiled(result), result["sha256"]) == (
        compiled(colleague.result),
        colleague.result["sha256"],
    )
    assert result["compile_cache"]["misses"] == 0  # sccache's own entries are whole
    assert Machine(tmp_path / "third", like=runner).built()["reused_from"] == "store"


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("other inputs", "differs from this build in its source"),
        pytest.param("edited", "fails its audit", marks=pytest.mark.full),
        pytest.param("no zip", "is not a wheel", marks=pytest.mark.full),
    ],
)
def test_a_wrong_wheel_under_the_right_key(colleague, store, runner, tmp_path, fault, reason):
    original, key = colleague.machine.wheel.path, colleague.result["inputs_hash"]
    wrong = tmp_path / original.name
    if fault == "other inputs":
        other = Machine(tmp_path / "other", like=runner)
        other.write_fork({"LICENSE": "Another text.\n"})
        assert compiled(other.built()) == []
        shutil.copy(other.wheel.path, wrong)
    elif fault == "edited":
        with zipfile.ZipFile(original) as old, zipfile.ZipFile(wrong, "w") as new:
            for member in old.infolist():
                more = b"#" if member.filename == "demo/__init__.py" else b""
                new.writestr(member, old.read(member) + more)
    else:
        wrong.write_text("<html>")
    opened_store().put(
        {entry_key("wheel", key): lambda: Entry([], {wrong.name: wrong.read_bytes()})}
    )
    result = runner.built()
    assert reason in runner.last.err
    assert (result["reused_from"], result["sha256"]) == (None, colleague.result["sha256"])


def test_an_index_serves_its_wheels(colleague, tmp_path, monkeypatch, server):
    monkeypatch.delenv("SCCACHE_DIR")
    (tmp_path / "wheels").mkdir()
    shutil.copy(colleague.machine.wheel.path, tmp_path / "wheels")
    (tmp_path / "wheels/build.json").write_text(json.dumps({"wheels": [colleague.result]}))
    site = build_tools.index(tmp_path / "wheels").folder
    files = (path for path in site.rglob("*") if path.is_file())
    server.pages = {f"/{path.relative_to(site)}": path.read_bytes() for path in files}
    monkeypatch.setenv("KERNEL_WHEELS_INDEX", f"http://{server.address}/")
    first, second = (Machine(tmp_path / n, colleague.machine, has_compilers=False) for n in "ab")
    result = first.built("--locked")
    assert (result["reused_from"], result["sha256"]) == ("index", colleague.result["sha256"])

    server.requests.clear()
    assert second.run("build", "--offline").refused(3, "the toolchain is not in the cache")
    assert server.requests == []
    monkeypatch.setenv("KERNEL_WHEELS_INDEX", str(site))
    (site / "files" / first.wheel.path.name).write_text("cut short")
    second.run("build", "--offline").refused(3, "does not have the hash", "the toolchain is not")


@pytest.mark.full
def test_an_index_that_hangs(colleague, store, runner, monkeypatch, server):
    runner.write_fork({"LICENSE": "Another text.\n"})
    with Proxy(server.server_port) as proxy:
        proxy.hangs = True
        monkeypatch.setenv("KERNEL_WHEELS_INDEX", f"http://127.0.0.1:{proxy.port}/")
        assert runner.built()["audit"]["ok"]
    assert "no wheel is taken from the index" in runner.last.err


@pytest.mark.full
def test_offline_reuse_none_and_rebuild_ask_no_server(colleague, runner, tmp_path, monkeypatch):
    with Redis(tmp_path) as redis, Proxy(redis.port) as proxy:
        set_variables(monkeypatch, redis.variables(proxy.port))
        runner.built("--offline")
        monkeypatch.setenv("KERNEL_WHEELS_INDEX", f"http://127.0.0.1:{proxy.port}/")
        result = Machine(tmp_path / "third", like=runner).built("--reuse", "none")
        assert compiled(result) == compiled(colleague.result)
        assert result["inputs_hash"] == colleague.result["inputs_hash"]
        assert run_cli("rebuild", runner.wheel.path, "--source", runner.fork).code == 0
        assert proxy.requests == []


@pytest.mark.parametrize("kind", [Redis, pytest.param(Minio, marks=pytest.mark.full)])
def test_a_server_serves_wheels_steps_and_sccache(colleague, tmp_path, monkeypatch, kind):
    monkeypatch.delenv("SCCACHE_DIR")
    with kind(tmp_path) as server:
        set_variables(monkeypatch, server.variables())
        # What was built before there was a store is sent too.
        assert colleague.machine.built()["reused_from"] == "cache"
        second = Machine(tmp_path / "second", like=colleague.machine)
        assert second.built()["reused_from"] == "store"
        assert compiled(colleague.machine.built("--reuse", "objects")) == []
        second.write_fork({"csrc/answer.cpp": ANSWER})
        edited = second.built()
        assert (compiled(edited), edited["compile_cache"]["misses"]) == (["csrc/answer.cpp"], 1)
        if kind is Minio:
            assert list(server.bucket.glob("?/?/?/*")), "sccache wrote nothing"
        # With a new file, an include could find it, so only sccache can tell.
        third = Machine(tmp_path / "third", like=second)
        third.write_fork({"csrc/unused.h": "// new\n"})
        assert third.built()["compile_cache"]["hits"] == 1
    assert "warning" not in second.last.err + third.last.err


@pytest.mark.full
def test_a_cuda_wheel_from_another_machines_steps_is_the_same(tmp_path, monkeypatch):
    def built(name, *options):
        machine = Machine(tmp_path / name)
        common = ("--json", "--locked", "--cache", machine.cache, "--out", tmp_path / name)
        run = run_cli("-C", REPOSITORY, "build", "example_cuda", *common, *options)
        assert run.code == 0, run.err
        return run.json["wheels"][0]

    monkeypatch.setenv("SCCACHE_DIR", str(tmp_path / "store"))
    first = built("one")
    assert compiled(second := built("two", "--reuse", "objects")) == []
    # Without the last step of each CUDA unit, this machine compiles the other's stages.
    store, names = opened_store(), list((tmp_path / "store").glob("kernel-wheels/*/*"))
    for key, entry in store.get([path.name for path in names if "-" not in path.name]):
        if "unit.o" in entry.files and b".nv_fatbin" in entry.files["unit.o"]:
            (tmp_path / "store/kernel-wheels" / key[:2] / key).unlink()
    for folder in (tmp_path / "store").glob("?"):
        shutil.rmtree(folder)
    third = built("three", "--reuse", "objects")
    assert compiled(third)
    assert all(title.endswith(".cu") for title in compiled(third))
    assert first["sha256"] == second["sha256"] == third["sha256"]


@pytest.mark.full
def test_the_first_patch_to_a_batched_unit_leaves_the_others_alone(colleague, store, tmp_path):
    kernel = "template <int N> __global__ void fill(int* out) { *out = N; }\n"
    kernel += "template <int N> void launch(int* out) { fill<N><<<1, 1>>>(out); }\n"
    unit = '#include "kernel.cuh"\ntemplate void launch<{}>(int* out);\n'
    files = {f"csrc/n{n}.cu": unit.format(n) for n in (1, 2, 3)} | {"csrc/kernel.cuh": kernel}
    first = Machine(tmp_path / "first")
    remote = Repository(first.fork, files)
    first.recipe(
        source={"git": str(remote.path), "commit": remote.commit({})},
        library={"backend": "cuda", "archs": ["sm_90"]},
        units=[{"sources": ["csrc/*.cu", "csrc/*.cpp"]}],
    )
    assert "csrc/n1.cu and 2 like it" in compiled(first.built())
    second = Machine(tmp_path / "second", like=first)
    second.patch(
        '--- a/csrc/n1.cu\n+++ b/csrc/n1.cu\n@@ -1,2 +1,2 @@\n #include "kernel.cuh"\n'
        "-template void launch<1>(int* out);\n+template void launch<9>(int* out);\n"
    )
    assert {title.split()[0] for title in compiled(second.built())} == {"csrc/n1.cu", "csrc/n2.cu"}
