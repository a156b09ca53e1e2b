"""One run of cicc for several archs. The oracles are a run for each arch, and gcc."""

import re
import subprocess
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from build_tools._backends.cuda.children.arch_differences import DifferenceError, differences
from build_tools._backends.cuda.targets import TABLE
from build_tools._wheel.contents import read_contents

DEVICE = "__attribute__((device))"
# Each defines `NAME(int)`, or something that it needs, with VALUE depending on the arch.
DEFINITIONS = [
    f"{DEVICE} inline int NAME(int x) {{\n return x + VALUE;\n}}",
    f"{DEVICE} inline int NAME(int x = {{}}) noexcept {{\n if (x) {{ x = VALUE; }}\n return x;\n}}",
    f"{DEVICE} inline int NAME(int x) {{\n#if ARCH > 1\n x *= 1'0;\n#endif\n return x + '}}';\n}}",
    f'{DEVICE} inline int NAME(int x) {{\n return R"({{\n)"[x] + "}}"[x] + VALUE;\n}}',
    f"template <class T> {DEVICE} T NAME(T x) {{\n return x + VALUE;\n}}",
    f"struct NAME_s {{ {DEVICE} static int f(int x) {{\n return x + VALUE;\n}} }};\n"
    "inline int NAME(int x) { return NAME_s::f(x); }",
    "inline int NAME(int x) {\n int y;\n y = VALUE;\n return x + y;\n}",
    "#if ARCH > 1\nconstexpr int NAME_c = 8;\n#else\nconstexpr int NAME_c = 9;\n#endif\n"
    "inline int NAME(int x) { return x; }",
    "template <int N> struct NAME_t { enum { value = N + VALUE }; };\n"
    "inline int NAME(int x) { return x + NAME_t<1>::value; }",
    "template <int N> struct NAME_t { enum { value = N + VALUE }; };\n"
    "inline int NAME(int x) { return x; }",
    "const int NAME_c = VALUE;\ninline int NAME(int x) { return x + NAME_c; }",
    "const int NAME_c = decltype(1){VALUE};\ninline int NAME(int x) { return x + NAME_c; }",
    f"{DEVICE} constexpr int NAME_f(int y = {{}}) {{\n return VALUE;\n}}\n"
    "inline int NAME(int x) { constexpr int c = NAME_f(); return x + c; }",
    f"constexpr int {DEVICE} NAME_f(int (*)[int{{1}} and 1] = {{}}) {{\n return VALUE;\n}}\n"
    "inline int NAME(int x) { constexpr int c = NAME_f(); return x + c; }",
    f"{DEVICE} inline auto NAME_f() {{\n return (char (*)[VALUE])0;\n}}\n"
    "inline int NAME(int x) { return x + sizeof *NAME_f(); }",
    "const auto NAME_l = [](int y) {\n return y + VALUE;\n};\n"
    "inline int NAME(int x) { constexpr int c = NAME_l(1); return x + c; }",
    f"{DEVICE} inline void NAME_f() {{\n#if ARCH > 1\n#pragma pack(1)\n#endif\n;}}\n"
    "struct NAME_s { char c; int i; };\ninline int NAME(int x) { return x + sizeof(NAME_s); }",
    "#if ARCH > 1\n#include <stdbool.h>\n#endif\ninline int NAME(int x) { return x; }",
]


def gcc(source, arch, *options):
    command = ["g++", "-std=c++17", "-w", "-ftoplevel-reorder"]  # which drops unused constants
    command += [f"-DARCH={arch}", "-xc++", "-", "-o", "-", *options]
    return subprocess.run(command, input=source.encode(), capture_output=True, check=True).stdout


def program(parts):
    lines = ['#line 1 "unit.cu"', "#define VALUE ARCH", "namespace n {"]
    lines += (text.replace("NAME", f"f{n}") for n, (text, _) in enumerate(parts))
    calls = "".join(f" + f{n}(x)" for n, (_, is_used) in enumerate(parts) if is_used)
    return "\n".join([*lines, f"int kernel(int x) {{ return 0{calls}; }}", "}", ""])


def is_shared(source):
    """With gcc's line table in place of cicc's markers."""
    try:
        found = list(differences(gcc(source, 1, "-E"), gcc(source, 2, "-E")))
    except DifferenceError:
        return False
    emitted = [int(line) for line in re.findall(rb"\.loc \d+ (\d+)", gcc(source, 1, "-S", "-g1"))]
    return not any(d.first_line <= line <= d.last_line for d in found for line in emitted)


@settings(max_examples=40)
@given(st.lists(st.tuples(st.sampled_from(DEFINITIONS), st.booleans()), min_size=1, max_size=3))
def test_code_is_shared_only_if_the_compiler_would_make_the_same(parts):
    source = program(parts)
    assert not is_shared(source) or gcc(source, 1, "-S") == gcc(source, 2, "-S")


def test_each_kind_of_definition():
    used = [program([(text, True)]) for text in DEFINITIONS]
    assert [is_shared(s) for s in used] == [gcc(s, 1, "-S") == gcc(s, 2, "-S") for s in used]
    assert is_shared(program([(text, False) for text in DEFINITIONS[:8]]))


KERNEL = "__global__ void NAME(int* out) { BODY; }\n"
LATER = "#if __CUDA_ARCH__ % 100\n{}\n#endif\n"
HELPER = f"static __device__ inline void helper(int* out) {{\n{LATER.format('*out += 1;')}}}\n"
QUICK = {
    "unused": (True, HELPER + KERNEL.replace("BODY", "*out = threadIdx.x")),
    "empty_on_one_arch": (False, HELPER + KERNEL.replace("BODY", "helper(out)")),
}
OTHERS = {
    "constant": (
        False,
        "const int arch =\n__CUDA_ARCH__ + 0;\n" + KERNEL.replace("BODY", "*out = arch"),
    ),
    "constructor": (
        False,
        f"struct S {{ __device__ S(int* out) {{\n{LATER.format('*out = 1;')}}} }};\n"
        + KERNEL.replace("BODY", "S s(out)"),
    ),
    "launched_for_one_arch": (
        False,
        "template <int N> __global__ void only(int* out) { *out = N; }\n"
        "void launch(int* out) {\n#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ % 100\n"
        "only<1><<<1, 1>>>(out);\n#endif\n}\n",
    ),
    "libraries": (True, Path(__file__).with_name("libraries.cu").read_text()),
}


def same_as_apart(workspace, cases, archs, *options):
    ifdef = "#ifndef __CUDA_ARCH__\n#define ARCH 0\n#else\n#define ARCH __CUDA_ARCH__\n#endif\n"
    for name, (_, text) in cases.items():
        text = text.replace("NAME", name).replace("__CUDA_ARCH__ + 0", "ARCH")
        workspace.write_fork({f"csrc/{name}.cu": ifdef + text})
    codes, shared = [], set()
    for share_ptx in (False, True):
        library = {"backend": "cuda", "archs": archs, "share_ptx": share_ptx}
        workspace.recipe(library=library, units=[{"sources": ["csrc/*.cu", "csrc/*.cpp"]}])
        [binary] = read_contents(workspace.build("--timings", *options).path).binaries
        objects = Path(workspace.last.json["wheels"][0]["log"]).with_name("objects")
        ptx = {path.parent.name: path.read_bytes() for path in objects.glob("*.compute_*/*.ptx")}
        codes.append(({arch: code.kernels for arch, code in binary.code.items()}, ptx))
    for step in workspace.last.json["wheels"][0]["timings"]["steps"]:
        tools = {stage["tool"] for stage in step["stages"]}
        if "compare" in tools and "cicc" not in tools:
            shared.add(Path(step["units"][0]).stem)
    (kernels_apart, ptx_apart), (kernels, ptx) = codes
    assert kernels == kernels_apart
    assert ptx.items() <= ptx_apart.items()
    assert shared == {name for name, (is_same, _) in cases.items() if is_same}


def test_cicc_runs_once_unless_the_device_code_differs(workspace):
    same_as_apart(workspace, QUICK, ["sm_100a", "sm_103a"], "--jobs", "8")


@pytest.mark.full
@pytest.mark.parametrize(
    ("cuda", "family"),
    [(cuda, family) for cuda, rows in TABLE["same_ptx"].items() for family in rows],
    ids=str,
)
def test_each_family_in_the_table(workspace, cuda, family):
    """CUDA 12.9, 13.0 and 13.1 fail this, on libraries.cu."""
    archs = [f"sm_{number}+PTX" for number in family]
    same_as_apart(workspace, QUICK | OTHERS, archs, "--cuda", cuda)
