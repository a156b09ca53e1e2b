"""A rebuild sees each kind of change and of damage, and compiles nothing else."""

import os
import re
import shutil
import time
from pathlib import Path

import pytest

import build_tools
from build_tools._toolchains.integrity import changed_files

from helpers import REPOSITORY, write_files
from helpers.editing import OPERATOR, damage
from helpers.git import Repository
from helpers.rocm import LOCK

KEPT = '[[gnu::used, gnu::retain]] static const char mark[] = "<" MARK ">";\n'
ASSEMBLY = 'asm(".pushsection .rodata.kept, \\"aR\\"\\n" {} "\\n.popsection");\n'
TIMES = '#define MARK "time " __DATE__ " " __TIME__ " " __TIMESTAMP__\n' + KEPT
FIXED_TIME = "time Jan  1 1980 00:00:00 Tue Jan  1 00:00:00 1980"


def header(mark):
    return f'#define MARK "{mark}"\n'


def marks(wheel):
    found = re.findall(rb"<((?:old|new|time) [\w :]+)>", wheel.library.read_bytes())
    return {mark.decode() for mark in found}


def last(workspace):
    return workspace.last.json["wheels"][0]


def compiled(workspace):
    return {step["title"] for step in last(workspace)["timings"]["steps"]}


def build_folder(workspace):
    return Path(last(workspace)["log"]).parent


@pytest.fixture
def fork(warm):
    warm.write_fork({"csrc/api.cpp": OPERATOR})
    return warm


def test_every_way_in_which_an_include_can_change(fork):
    units = {
        "shadowed": '#include "shadowed.h"\n' + KEPT,
        "uncovered": "#include <uncovered.h>\n" + KEPT,
        "next": "#include <next.h>\n" + KEPT,
        "relinked": "#include <linked/x.h>\n" + KEPT,
        "asking": "#define TEXT(x) #x\n#define NAME(x) TEXT(may##x.h)\n"
        f"#if __has_include(NAME(be))\n{header('new asking')}{KEPT}#endif\n",
        "twin": '#include "../first/twin.h"\n#include "../third/twin.h"\n',
        "line": '#include "line.h"\n',
        "incbin": ASSEMBLY.format(r'".inc" "bin \"blob\""'),
        "include": ASSEMBLY.format(r'R"(.include "more.s")"'),
    }
    line = "[[gnu::used, gnu::retain]] static const int line = __builtin_LINE();\n"
    fork.write_fork(
        {
            **{f"csrc/{name}.cpp": text for name, text in units.items()},
            "csrc/time.cpp": TIMES,
            "third/shadowed.h": header("old shadowed"),
            "first/uncovered.h": header("old uncovered"),
            "third/uncovered.h": header("new uncovered"),
            "first/next.h": "#include_next <next.h>\n",
            "third/next.h": header("old next"),
            "one/x.h": header("old relinked"),
            "second/x.h": header("new relinked"),
            "first/twin.h": "#pragma once\n",
            "third/twin.h": "#pragma once\n",
            "first/line.h": line,
            "third/blob": "<old incbin>",
            "third/more.s": '.ascii "<old include>"\n',
        }
    )
    (fork.fork / "first/linked").symlink_to("../one")
    fork.recipe(library={"include": ["first", "second", "third"]})
    fork.build()

    # Alone, since a change of names would have the preprocessor asked about every unit anyway.
    fork.write_fork(
        {
            "third/twin.h": "#pragma once\n" + header("new twin") + KEPT,
            "third/more.s": '.ascii "<new include>"\n',
        }
    )
    assert {"new twin", "new include"} <= marks(fork.build())
    (fork.fork / "first/linked").unlink()
    (fork.fork / "first/linked").symlink_to("../second")
    fork.write_fork(
        {
            "first/shadowed.h": header("new shadowed"),
            "first/uncovered.h": None,
            "second/next.h": header("new next"),
            "second/maybe.h": "",
            "first/line.h": "\n" + line,
            "second/blob": "<new incbin>",
        }
    )
    wheel = fork.build()
    assert marks(wheel) == {FIXED_TIME, *(f"new {name}" for name in units.keys() - {"line"})}
    assert compiled(fork) == {f"csrc/{name}.cpp" for name in units.keys() - {"twin"}}

    incremental = wheel.path.read_bytes()
    for name in (*units, "time"):
        [folder] = build_folder(fork).glob(f"objects/{name}.cpp-*")
        shutil.rmtree(folder)
    assert fork.build("--reuse", "none").path.read_bytes() == incremental


def test_an_edit_during_the_build_reaches_only_the_next_build(fork):
    class Editor(build_tools.Reporter):
        def step(self, title):
            if title.endswith("toolchain"):  # the plan is made, and nothing is staged yet
                fork.write_fork({"csrc/answer.cpp": header("new edit") + KEPT})
                fork.write({"kernels/demo/python/own.py": "EDITED = True"})
            return super().step(title)

    def restore():
        fork.write_fork({"csrc/answer.cpp": header("old edit") + KEPT})
        fork.write({"kernels/demo/python/own.py": ""})

    restore()
    disturbed = build_tools.build(fork.load(), reporter=Editor()).sha256
    restore()
    wheel = fork.build("--reuse", "none")
    assert (marks(wheel), last(fork)["sha256"]) == ({"old edit"}, disturbed)

    class Meddler(build_tools.Reporter):
        def progress(self, progress):
            (build_folder(fork) / "project/wheel/own.py").write_text("EDITED = True")

    with pytest.raises(build_tools.BuildError, match=r"own\.py .* changed during the build"):
        build_tools.build(fork.load(), build_tools.Options(reuse="objects"), reporter=Meddler())


def test_a_header_outside_the_sources_is_followed(fork, tmp_path):
    write_files(tmp_path, {"second/outside.h": header("old outside")})
    fork.write_fork({"csrc/answer.cpp": "#include <outside.h>\n" + KEPT})
    flags = [f"-isystem{tmp_path}/first", f"-isystem{tmp_path}/second"]
    fork.recipe(
        units=[{"sources": ["csrc/api.cpp"]}, {"sources": ["csrc/an*.cpp"], "cxx_flags": flags}]
    )
    fork.build()
    assert "not kept for reuse" in fork.last.err
    write_files(tmp_path, {"first/outside.h": header("new outside")})
    assert marks(fork.build()) == {"new outside"}


def test_a_patch_has_effect_through_has_include_and_incbin(fork):
    asking = f'#if __has_include("new.h") && ASKS\n{header("new asking")}{KEPT}#endif\n'
    embedding = ASSEMBLY.format(r'".incbin \"text.h\""')
    fork.write_fork(
        {"csrc/answer.cpp": asking, "csrc/embed.cpp": embedding, "csrc/text.h": "<old text>\n"}
    )
    fork.recipe(library={"include": ["csrc"], "defines": ["ASKS"]})
    fork.patch("--- /dev/null\n+++ b/csrc/new.h\n@@ -0,0 +1 @@\n+// new\n", "1.patch")
    fork.patch(
        "--- a/csrc/text.h\n+++ b/csrc/text.h\n@@ -1 +1 @@\n-<old text>\n+<new text>\n", "2.patch"
    )
    wheel = fork.build()
    assert marks(wheel) == {"new asking", "new text"}
    assert [patch["status"] for patch in wheel.record["patches"]] == ["applied", "applied"]


def test_damage_to_every_cached_result_at_once(fork, cache):
    fork.write_fork({"csrc/answer.cpp": header(f"new {time.time_ns()}") + KEPT})
    before = set(cache.glob("sccache/*/*/*"))
    sound = fork.build().path.read_bytes()
    folder = build_folder(fork)
    globs = ("objects/answer.cpp-*/unit.o", "objects/api.cpp-*/*.json", "objects/build.ninja")
    globs += ("objects/lib*", "project/upstream/csrc/*", "project/wheel/demo/_C/*.py")
    # Other tests may be using sccache's folder too, and must cope just as well.
    compiled_now = set(cache.glob("sccache/*/*/*")) - before
    assert compiled_now
    in_folder = (path for glob in globs for path in folder.glob(glob))
    for path in (*in_folder, *cache.glob("wheels/*/about.json"), *compiled_now):
        damage(path, "flip")
    assert fork.build().path.read_bytes() == sound
    assert "is damaged" in fork.last.err
    assert compiled(fork) == {"csrc/api.cpp", "csrc/answer.cpp"}


@pytest.mark.parametrize("name", ["tree/csrc/answer.cpp", "manifest.json", "checksums.json"])
@pytest.mark.parametrize("how", ["flip", "truncate", "delete"])
def test_a_damaged_source_is_fetched_again(workspace, empty_cache, name, how):
    remote = Repository(workspace.fork, {})
    workspace.recipe(source={"git": "../../fork", "commit": remote.head})
    damage(workspace.fetch().root.parent / name, how)
    tree = workspace.fetch()
    assert tree.read("csrc/answer.cpp").decode() == remote.git("show", "HEAD:csrc/answer.cpp")

    damage(tree.root / "csrc/answer.cpp", how)
    with pytest.raises(build_tools.InputError, match="changed after this run had read it"):
        tree.read("csrc/answer.cpp")


def test_a_toolchain_s_files_are_compared_by_content(tmp_path):
    write_files(tmp_path, {"include/a.h": "aaaa", "include/b.h": "b", "lib/c.a": "c"})
    os.utime(tmp_path / "include/a.h", (0, 0))
    assert changed_files(tmp_path) == []
    os.utime(tmp_path / "include/b.h", (0, 0))
    assert changed_files(tmp_path) == []
    ctime = (tmp_path / "include/a.h").stat().st_ctime_ns
    while (tmp_path / "include/a.h").stat().st_ctime_ns == ctime:  # the clock is coarse
        damage(tmp_path / "include/a.h", "truncate")
    write_files(tmp_path, {"lib/c.a": None, "include/new.h": ""})
    assert changed_files(tmp_path) == ["include/a.h", "include/new.h", "lib/c.a"]


@pytest.mark.full
def test_a_file_that_the_preprocessor_embeds(fork):
    unit = '[[gnu::used, gnu::retain]] static const char text[] = {\n#embed "blob"\n};\n'
    fork.write_fork({"csrc/embed.hip": unit, "csrc/blob": "<old embed>"})
    library = {"backend": "rocm", "archs": ["gfx942"]}  # its clang is new enough for #embed
    fork.recipe(library=library, units=[{"sources": ["csrc/api.cpp", "csrc/*.hip"]}])
    fork.write_fork({"csrc/k.hip": "#include <hip/hip_runtime.h>\n__global__ void kernel() {}"})
    shutil.copy(LOCK, fork.lock_path)
    fork.build()
    fork.write_fork({"csrc/blob": "<new embed>"})
    assert marks(fork.build()) == {"new embed"}
    assert compiled(fork) == {"csrc/embed.hip", "csrc/embed.hip for gfx942"}


@pytest.mark.full
@pytest.mark.parametrize(
    ("backend", "arch", "is_split"),
    [("cuda", "90", True), ("cuda", "90", False), ("rocm", "gfx942", True)],
)
def test_device_compilers_see_the_same_changes(fork, monkeypatch, backend, arch, is_split):
    if not is_split:
        monkeypatch.setattr("build_tools._backends.cuda.nvcc_stages.stages_of", lambda *_: None)
    unit = """
#ifdef __HIP__
#include <hip/hip_runtime.h>
#endif
#if defined(__CUDA_ARCH__) || defined(__HIP_DEVICE_COMPILE__)
#include <device_only.h>
#else
#define NUMBER 0
#endif
__global__ void kernel(int* out) { *out = NUMBER + __TIME__[7] + __TIMESTAMP__[18]; }
"""
    embedding = "#if !defined(__CUDA_ARCH__) && !defined(__HIP_DEVICE_COMPILE__)\n{}#endif\n"
    fork.write_fork(
        {
            "csrc/kernel.cu": unit + TIMES,
            "csrc/embed.cu": embedding.format(ASSEMBLY.format(r'".incbin \"blob\""')),
            "first/blob": "<old blob>",
            "second/device_only.h": "#define NUMBER 1\n",
        }
    )
    library = {"backend": backend, "archs": [arch], "include": ["first", "second"]}
    fork.recipe(library=library, units=[{"sources": ["csrc/api.cpp", "csrc/*.cu"]}])
    lock = LOCK if backend == "rocm" else REPOSITORY / "kernels/example_cuda/kernel.lock"
    shutil.copy(lock, fork.lock_path)  # spares solving a toolchain
    fork.build()
    for edit in (
        {"second/device_only.h": "#define NUMBER 2\n", "first/blob": "<new blob>"},
        {"first/device_only.h": "#define NUMBER 3\n"},
    ):
        fork.write_fork(edit)
        wheel = fork.build()
        assert marks(wheel) == {"new blob", FIXED_TIME}
        assert any(title.startswith("csrc/kernel.cu") for title in compiled(fork))
    incremental = wheel.path.read_bytes()
    for folder in build_folder(fork).glob("objects/*kernel.cu-*"):
        shutil.rmtree(folder)
    assert fork.build("--reuse", "none").path.read_bytes() == incremental
