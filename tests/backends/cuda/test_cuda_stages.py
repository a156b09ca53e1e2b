"""Running nvcc's stages separately, and batching instantiation units."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import build_tools
from build_tools._backends.cuda import nvcc_stages
from build_tools._build.compile.batches import _split, batches
from build_tools._wheel.contents import read_contents

from helpers.git import Repository
from helpers.workspace import API

KERNEL = """#pragma once
namespace k {
template <int N> __global__ void fill(int* out) { out[threadIdx.x] = N * threadIdx.x; }
template <int N> void launch(int* out) { fill<N><<<1, 32>>>(out); }
}
"""
UNIT = '#include "kernel.cuh"\n\nnamespace k {{\n// one\ntemplate void launch<{}>(int* out);\n}}\n'
FILES = {f"csrc/n{n}.cu": UNIT.format(n) for n in (1, 2, 3)} | {"csrc/kernel.cuh": KERNEL}


def pin(workspace, remote, files, **library):
    workspace.recipe(
        source={"git": str(remote.path), "commit": remote.commit(files)},
        library={"backend": "cuda", "archs": ["sm_90"], **library},
        units=[{"sources": ["csrc/*.c[pu]", "csrc/*.cpp"]}],
    )


@pytest.fixture
def remote(workspace):
    return Repository(workspace.fork, FILES | {"csrc/api.cpp": API})


def compiled(workspace, *options):
    """The titles of the steps that ran, the cache's counts, and each kernel's code."""
    wheel = workspace.build(*options)
    result = workspace.last.json["wheels"][0]
    [binary] = read_contents(wheel.path).binaries
    code = {(a, n): k.digest for a, own in binary.code.items() for n, k in own.kernels.items()}
    return {step["title"] for step in result["timings"]["steps"]}, result["compile_cache"], code


@pytest.mark.parametrize("header", ["cstdint", pytest.param("ATen/ATen.h", marks=pytest.mark.full)])
def test_an_arch_a_bump_and_an_edit_each_compile_only_their_part(
    workspace, remote, monkeypatch, header
):
    pin(workspace, remote, {"csrc/kernel.cuh": f"#include <{header}>\n{KERNEL}"})
    titles, _, code = compiled(workspace)
    batch = "csrc/n1.cu and 2 like it"
    assert {batch, f"{batch} for sm_90", f"{batch} for the host"} <= titles
    assert sum("fill" in name for _, name in code) == 3
    assert workspace.last.json["wheels"][0]["audit"]["libraries"][0]["compression"] == ["zstd"]

    _, counts, more = compiled(workspace, "--arch", "80,90")
    # cicc and ptxas for sm_80, and the host's compiler, which embeds their result.
    assert (counts["misses"], counts["hits"]) == (3, 3)
    assert {key: digest for key, digest in more.items() if key[0] == "sm_90"} == code

    pin(workspace, remote, {"csrc/answer.cpp": "int answer() { return 9001; }"})
    assert compiled(workspace, "--arch", "80,90")[0] == {"csrc/answer.cpp"}

    # nvcc's own driver, on a unit that an edit has taken out of its batch, gives the same code.
    monkeypatch.setattr(nvcc_stages, "stages_of", lambda *_: None)
    workspace.patch(
        "--- a/csrc/n3.cu\n+++ b/csrc/n3.cu\n@@ -3,3 +3,3 @@\n"
        " namespace k {\n-// one\n+// two\n template void launch<3>(int* out);\n"
    )
    titles, _, whole = compiled(workspace)
    assert titles == {"csrc/n1.cu and 1 like it", "csrc/n3.cu"}
    assert {item for item in code.items() if "fill" in item[0][1]} <= set(whole.items())
    assert "in one step, which sccache does not cache" in workspace.last.err


@pytest.mark.full
@pytest.mark.parametrize(
    ("cuda", "flags", "methods", "warns"),
    [
        ("12.9", [], ["lz4"], False),
        ("12.9", ["--compress-mode=size"], ["zstd"], True),
        ("13.2", ["-Xfatbin", "-compress-all"], ["zstd"], False),
        ("13.2", ["--no-compress"], [], False),
    ],
)
def test_compression_keeps_the_toolkits_drivers_unless_asked(
    workspace, remote, cuda, flags, methods, warns
):
    pin(workspace, remote, {}, cuda_flags=flags)
    wheel = workspace.build("--cuda", cuda)
    assert read_contents(wheel.path).record["compression"] == methods
    assert ("needs NVIDIA driver 550 or newer" in workspace.last.err) == warns


@pytest.mark.parametrize(
    "text",
    [
        "#define N 4\n" + UNIT.format("N"),
        UNIT.format(4) + "static int count;",
        UNIT.format(4) + '#include "late.cuh"\n',
        UNIT.format(4).replace("template void", "template <> void"),
        UNIT.format(4).replace("kernel.cuh", "other.cuh"),
    ],
)
def test_units_that_could_affect_each_other_are_not_batched(workspace, remote, text):
    pin(workspace, remote, {"csrc/x.cu": text, "csrc/y.cu": text.replace("other", "third")})
    found = [len(batch.units) for batch in batches(build_tools.plan(workspace.load()))]
    assert sorted(found) == [1, 1, 1, 1, 3]


def test_batches_hold_each_unit_once(workspace, remote):
    pin(workspace, remote, {f"csrc/m{n}.cu": UNIT.format(n + 9) for n in range(10)})
    plan = build_tools.plan(workspace.load())

    @given(st.integers(1, 20))
    def check(size):
        recipe = replace(plan.recipe, library=replace(plan.recipe.library, batch=size))
        found = batches(replace(plan, recipe=recipe))
        assert sorted(u.source for b in found for u in b.units) == sorted(
            u.source for u in plan.units
        )
        assert max(len(batch.units) for batch in found) <= size
        for batch in (batch for batch in found if batch.text):
            assert (batch.text.count(b"#include"), batch.text.count(b"launch<")) == (
                1,
                len(batch.units),
            )

    check()


def test_an_edit_changes_only_its_own_batch(workspace, remote):
    pin(workspace, remote, {f"csrc/m{n}.cu": UNIT.format(n + 9) for n in range(9)}, batch=3)
    before = batches(build_tools.plan(workspace.load()))
    workspace.patch(
        "--- a/csrc/m4.cu\n+++ b/csrc/m4.cu\n@@ -3,3 +3,3 @@\n"
        " namespace k {\n-// one\n+int count;\n template void launch<13>(int* out);\n"
    )
    after = batches(build_tools.plan(workspace.load()))
    changed = [batch.title for batch in after if batch not in before]
    assert changed == ["csrc/m3.cu", "csrc/m4.cu"]


def test_a_new_file_changes_only_the_batch_that_it_falls_in(workspace, remote):
    pin(workspace, remote, {}, batch=3)
    plan = build_tools.plan(workspace.load())
    unit = next(unit for unit in plan.units if unit.archs)

    def parts(names):
        return set(_split({replace(unit, source=name): name.encode() for name in names}, 3))

    @given(st.lists(st.text("ab_19é", min_size=1, max_size=4), min_size=2, unique=True))
    def check(names):
        assert len(parts(names[1:]) - parts(names)) <= 1

    check()


def test_units_with_the_same_numbers_are_batched_together(workspace, remote):
    files = {f"csrc/{kind}{n}.cu": UNIT.format(f"{n}, {kind}") for kind in "ab" for n in (64, 128)}
    pin(workspace, remote, files | dict.fromkeys(FILES, ""), batch=3)
    joined = (batch.units for batch in batches(build_tools.plan(workspace.load())) if batch.text)
    assert [[unit.source for unit in units] for units in joined if units[0].source in files] == [
        ["csrc/a128.cu", "csrc/b128.cu"],
        ["csrc/a64.cu", "csrc/b64.cu"],
    ]


def test_a_working_copy_is_never_batched(workspace):
    workspace.write_fork(FILES)
    workspace.recipe(
        library={"backend": "cuda", "archs": ["90"]}, units=[{"sources": ["csrc/*.cu"]}]
    )
    assert [batch.text for batch in batches(build_tools.plan(workspace.load()))] == [None] * 3
    workspace.recipe(library={"batch": 2.5})
    assert workspace.run("plan").refused(2, "library.batch", "whole number")
