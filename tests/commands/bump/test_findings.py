"""Operators, archs, defines, tables, licences and leftovers in the report."""

import codecs
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from build_tools._commands.bump.drift.build_files import compare_archs, compare_defines
from build_tools._commands.bump.drift.edits import Hunk
from build_tools._commands.bump.drift.leftovers import leftovers
from build_tools._commands.bump.drift.tables import table_change
from build_tools._cxx.bindings import read_bindings
from build_tools._cxx.source import Source
from build_tools._util.csv import read_rows

COLUMNS = "qType,kvType,Gqa,knl_name,co_name\n"
ROWS = ["bf16,bf16,16,a,a.co\n", "fp8,fp8,16,b,b.co\n", "fp8,fp8,32,c,c.co\n"]


def module(*lines):
    return "PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {\n" + "\n".join(lines) + "\n}\n"


@pytest.mark.parametrize(
    ("code", "signature"),
    [
        (
            'static int ns::f( const at::Tensor &q , int n=3 ) {}\nm.def("f", &ns::f);',
            "f(const at::Tensor& q, int n) -> int",
        ),
        (
            'void g(int, bool);\nm.def("f", g, "doc (x)", py::arg("a"), "b"_a = true);',
            "f(int a, bool b = true) -> void",
        ),
        (
            'm.def("f", [](std::map<int, int> x) -> long { return 1, 2; });',
            "f(std::map<int, int> x) -> long",
        ),
        ('ops.def("f(Tensor! out, "\n "int n) -> ()");', "f(Tensor! out, int n) -> ()"),
        (
            '#include <a>\nint h() { return g(1); }\n#if X\nint g(int n);\n#endif\nm.def("f", &g);',
            "f(int n) -> int",
        ),
        ('m.def("f", &made_by_a_macro);', "f(...)"),
        ('// m.def("old", &g);\nm.def("f", &g, py::arg("x"));', "f(x)"),
    ],
)
def test_signatures_are_read(code, signature):
    [[binding]] = read_bindings({"a.cpp": Source(code)}).values()
    assert binding.signature == signature


@given(
    st.lists(
        st.sampled_from(
            [".def(", '"f"', ",", "(", ")", "&f", "int f(", "[]", "<", ";", '"', "py::arg("]
        )
    )
)
def test_any_text_can_be_scanned_for_bindings(parts):
    assert all(read_bindings({"a.cpp": Source("".join(parts))}).values())


@given(st.lists(st.sampled_from(["a", "f(x, y)", "m<a, b>()", '"), "', "T{1, 2}", "p->q", "','"])))
def test_arguments_split_where_they_were_joined(items):
    options = "".join(f', py::arg("x") = {item}' for item in items)
    code = f'void g({", ".join(["int"] * len(items))});\nm.def("f", &g{options});'
    [[binding]] = read_bindings({"a.cpp": Source(code)}).values()
    shown = ", ".join(f"int x = {item}" for item in items)
    assert binding.signature.replace(" ", "") == f"f({shown}) -> void".replace(" ", "")


def test_operators_and_the_recipe_s_tables_follow(pinned):
    before = "void f(T a, T out);\nvoid g(T x);\nvoid same(int n);\n"
    bound = ['m.def("f", &f);', 'm.def("same", &same);']
    settings = {"f": {"arguments": ["x", "y"], "mutates": ["y"]}, "g": {"arguments": ["x"]}}
    pinned.pin({"csrc/api.cpp": before + module(*bound, 'm.def("g", &g);')}, operators=settings)
    pinned.workspace.write({"kernels/demo/fakes.py": "def f(x, y): pass\n"})
    after = "void f(T a, int n, T out);\nvoid h();\nvoid same( int  n );\n"
    pinned.remote.commit({"csrc/api.cpp": after + module(*bound, 'm.def("h", &h);')})
    report = pinned.bump()
    assert [(c["name"], c["old"], c["new"]) for c in report["operators"]] == [
        ("f", "f(T a, T out) -> void", "f(T a, int n, T out) -> void"),
        ("g", "g(T x) -> void", None),
        ("h", None, "h() -> void"),
    ]
    assert report["warnings"][0] == "f has changed; review its use in the fakes"
    operators = pinned.workspace.load().operators
    assert {name: o.arguments for name, o in operators.items()} == {"f": ("x", "n", "y")}


@pytest.mark.parametrize(
    ("backend", "text", "archs"),
    [
        ("cuda", '"arch=compute_100f,code=sm_103a"  # not sm_80', ["sm_103a"]),
        ("cuda", 'os.environ["TORCH_CUDA_ARCH_LIST"] = "8.6+PTX;9.0a"', ["sm_86", "sm_90a"]),
        ("cuda", "set(CMAKE_CUDA_ARCHITECTURES 80-real 100f)", ["sm_80", "sm_100f"]),
        ("rocm", 'ALLOWED = ["gfx90a", "gfx950", "native"]', ["gfx90a", "gfx950"]),
        ("ascend", "--soc=ascend910b1 --soc=ascend910_93", ["A2", "A3"]),
    ],
)
def test_archs_are_read_from_build_files(workspace, backend, text, archs):
    workspace.recipe(library={"backend": backend})
    assert list(compare_archs(workspace.load(), [], [text]).missing) == archs


def test_defines_count_where_the_code_uses_them(workspace):
    workspace.recipe(library={"defines": ["HAVE=1", "TILE=64"], "cxx_flags": ["-DFLAG"]})
    scripts = {
        "setup.py": 'f(define_macros=[("HAVE", None), ("TILE", "128")]); "-DFLAG -DOTHER=Release"',
        "CMakeLists.txt": "target_compile_definitions(lib PRIVATE LIBTORCH_ONLY)",
    }
    code = [Source("HAVE TILE FLAG LIBTORCH_ONLY")]
    assert compare_defines(workspace.load(), {}, scripts, code).missing == (
        "LIBTORCH_ONLY",
        "TILE=128",
    )


def test_a_moved_table_s_rows_are_compared(pinned):
    pinned.pin({"hsa/mla.csv": COLUMNS + ROWS[0] + ROWS[1]})
    pinned.move("hsa", "asm", files={"asm/mla.csv": COLUMNS + ROWS[2] + ROWS[0]})
    [table] = pinned.bump("--dry-run")["tables"]
    assert ([r["co_name"] for r in table["added"]], [r["co_name"] for r in table["removed"]]) == (
        ["c.co"],
        ["b.co"],
    )
    assert (
        "asm/mla.csv gains the row qType=fp8 kvType=fp8 Gqa=32" in pinned.run("--pin", "main").out
    )


def test_a_new_column_is_a_change_but_new_formatting_is_not():
    old = (COLUMNS + "".join(ROWS)).encode()
    resaved = (
        (COLUMNS + "\n# a note\n" + "".join(ROWS[::-1])).replace(",", "; ").replace("\n", "\r\n")
    )
    assert table_change("t", old, codecs.BOM_UTF8 + resaved.encode()) is None
    wider = table_change(
        "t", old, old.replace(b"co_name", b"co_name,lse").replace(b".co", b".co,0")
    )
    assert (wider.columns_added, wider.added, wider.removed) == (("lse",), (), ())
    assert "line 5" in table_change("t", old, old + b"short,row\n").problem


@given(st.lists(st.lists(st.text('ab ,"é', min_size=1).map("x{}x".format), min_size=2, max_size=2)))
def test_rows_survive_quoting(rows):
    lines = [",".join('"' + cell.replace('"', '""') + '"' for cell in row) for row in rows]
    _, read = read_rows("\n".join(["a,b", *lines]).encode())
    assert [list(row.values()) for row in read] == rows


def test_licence_changes_are_shown_although_the_recipe_does_not_take_the_file(pinned):
    tagged = "// SPDX-License-Identifier: {}\nint answer();\n".format
    pinned.pin({"csrc/answer.cpp": tagged("MIT")}, source={"only": ["csrc", "demo"]})
    changes = {"csrc/a.h": tagged("MIT"), "csrc/b.h": tagged("GPL-3.0"), "csrc/NOTICE": "Theirs.\n"}
    pinned.remote.commit(
        changes | {"LICENSE": "Pay first.\n", "csrc/answer.cpp": tagged("BUSL-1.1")}
    )
    assert [(c["path"], c["change"], c["added"]) for c in pinned.bump()["licenses"]] == [
        ("LICENSE", "changed", ["Pay first."]),
        ("csrc/NOTICE", "added", ["Theirs."]),
        ("csrc/answer.cpp", "changed", ["SPDX-License-Identifier: BUSL-1.1"]),
        ("csrc/b.h", "added", ["SPDX-License-Identifier: GPL-3.0"]),
    ]


@pytest.mark.parametrize(
    ("path", "old", "new", "reason"),
    [
        ("a.h", "#define ASM_DEBUG 0", "#define ASM_DEBUG 1", "switches debugging on"),
        ("a.h", "// #define DEBUG_LOG", "#define DEBUG_LOG", "switches debugging on"),
        ("a.h", "", "constexpr bool kVerbose = true;", "switches debugging on"),
        ("a.py", "", "logging.basicConfig(level=logging.DEBUG)", "switches debugging on"),
        ("test_a.py", "apply_mask = True", "apply_mask = False", "switches a check off"),
        ("test_a.py", "s.masked_fill_(m, x)", "# s.masked_fill_(m, x)", "comments code out"),
        ("a.cu", "if (causal) {", "if (false && causal) {", "fixes a condition"),
        ("a.cu", "", 'printf("here\\n");', "prints"),
        ("a.cu", "", "cudaDeviceSynchronize();", "waits or stops"),
        ("setup.py", "", '"-G",', "builds for a debugger"),
        ("a.cu", "", "// TODO: remove before release", "is marked as temporary"),
        ("a.h", "#define ASM_DEBUG 1", "#define ASM_DEBUG 0", None),
        ("a.h", "", "#define NDEBUG 1", None),
        ("setup.py", "", '"-DNDEBUG",', None),
        ("a.cu", "", 'printf("CUDA error\\n");', None),
        ("a.cu", "", '// printf("here");', None),
        ("a.cu", "", "snprintf(text, 8, format);", None),
        ("tests/a.py", "", "print(result)", None),
        ("README.md", "", "DEBUG=1 make", None),
    ],
)
def test_leftovers(path, old, new, reason):
    found = [item.reason for item in leftovers([Hunk(path, 1, [old], [new])])]
    assert found == [reason] * bool(reason)


def test_old_lines_of_a_moved_file_are_not_debug_leftovers(pinned):
    text = "".join(f'void f{n}() {{ printf("{n}"); }}\n' for n in range(9))
    pinned.pin({"csrc/log.h": text})
    pinned.move(
        "csrc/log.h", "csrc/util/log.h", files={"csrc/util/log.h": text + "#define DEBUG 1\n"}
    )
    assert [(i["path"], i["line"]) for i in pinned.bump()["leftovers"]] == [("csrc/util/log.h", 10)]


def test_text_from_a_fork_cannot_become_markup(pinned):
    subject = "Fixes #1 <img src=x> @everyone ``` [a](b) \x1b[2J"
    pinned.remote.commit({f"csrc/{n}\n# heading {'x' * 99}.h": "" for n in range(900)}, subject)
    markdown = pinned.run("--pin", "main", "--dry-run", "--markdown").out
    assert "<img src=x>" in markdown
    assert len(markdown) < 65536
    outside_code = re.sub(r"(?<!`)(`+)(?!`).+?(?<!`)\1(?!`)", "", markdown)
    outside_code = re.sub(r"</?(details|summary)>", "", outside_code)
    assert not re.search(r"<|@|\[|#1|heading|`", outside_code)
    assert "\x1b" not in markdown + pinned.run("--pin", "main").out
