"""The include resolver, compared with gcc's preprocessor."""

import itertools
import posixpath
import re
import subprocess
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import build_tools
from build_tools._cxx.conditions import Macros
from build_tools._cxx.includes import Code
from build_tools._plan.model import Sources
from build_tools._sources.tree import Tree

from helpers import REPOSITORY, write_files

CONV = "9b7d8ec8d07e3590a1dfa010e4e87d1442635c3f96d665a3c1ce3025d8cc4b84"
GCC = ["g++", "-xc++", "-M", "-MG", "-w", "-nostdinc", "-fno-canonical-system-headers"]
FOLDERS = [".", "a", "b", "a/s"]
HEADERS = [posixpath.normpath(f"{folder}/{name}") for folder in FOLDERS for name in ("x.h", "y.h")]
LINKS = {"link": "a/s", "b/z.h": "../a/x.h"}
NAMES = ["x.h", "y.h", "z.h", "s/x.h", "../y.h", "./x.h", "link/../x.h", "no/../y.h", "a//y.h"]
# What may surround a directive. Some of these hide it, and the others must not.
SETTINGS = [
    *["#{}"] * 6,
    " /* a\n b */ # /**/ {} // c",
    "#\\\n{} /* a\n#include <x.h> */",
    "int n[] = {{1'000, '\"', u8'a', '\\x22', // */\n#{}\n}};",
    'auto s = "/*";\n#{}',
    "#if 0\nit's /* a\n#else\n#{}\n#endif",
    "#if 0\n#if 1\n#{}\n#endif\n#endif",
    "#if 1\n#elif 1\n#{}\n#endif",
    "/*\n#{}\n*/",
    "// a \\\n#{}",
    "int a; /*\n*/ #{}",
    'auto s = R"x(\n)"\n#{}\n)x";',
]
DIRECTIVES = st.builds(
    lambda setting, keyword, marks, name: setting.format(f"{keyword} {name.join(marks)}") + "\n",
    st.sampled_from(SETTINGS),
    st.sampled_from(["include", "include", "inc\\\nlude", "include_next"]),
    st.sampled_from(['""', "<>"]),
    st.sampled_from(NAMES),
).filter(lambda text: "//y" not in text or "#include <a" in text or '"a//' in text)
TEXTS = st.lists(DIRECTIVES, min_size=1, max_size=4).map("".join)
OPTIONS = st.tuples(
    st.sampled_from(["-I", "-I", "-iquote", "-isystem", "-idirafter"]),
    st.sampled_from([*FOLDERS, "link", "link/..", "no"]),
)


def code_of(root, files, links=None):
    empty = Tree(root, (), {}, {})
    return Code(Sources(Tree(root, tuple(files), links or {}, {}), empty, empty))


def read_by_gcc(root, unit, options):
    """The files below `root`. gcc runs in an empty folder, as in a build."""
    elsewhere = root.parent / "empty"
    elsewhere.mkdir(exist_ok=True)
    command = [*GCC, *options, "-idirafter", elsewhere, root / unit]
    rule = subprocess.check_output(command, cwd=elsewhere, text=True)
    paths = [Path(word).resolve() for word in rule.split() if word.startswith("/")]
    return {str(path.relative_to(root)) for path in paths if path.is_relative_to(root)}


def test_generated_trees_are_read_as_gcc_reads_them(tmp_path):
    numbers = itertools.count()

    @given(
        st.lists(st.one_of(TEXTS, TEXTS, st.none()), min_size=8, max_size=8),
        TEXTS,
        st.lists(OPTIONS, min_size=1, max_size=5),
        st.sampled_from([[], ["-include", "y.h"]]),
        st.sampled_from([("\n", "utf-8"), ("\r\n", "utf-8-sig"), ("\n", "latin-1")]),
    )
    def check(headers, unit, options, forced, style):
        root = tmp_path.resolve() / str(next(numbers)) / "fork"
        texts = {"b/unit.cpp": unit, "a/s/other": ""}
        for number, (path, text) in enumerate(zip(HEADERS, headers, strict=True)):
            if text:
                texts[path] = f"#ifndef G{number} // é\n#define G{number}\n{text}#endif\n"
        write_files(root, {p: t.replace("\n", style[0]).encode(style[1]) for p, t in texts.items()})
        for link, target in LINKS.items():
            (root / link).symlink_to(target)
        absolute = [word for option, folder in options for word in (option, f"{root}/{folder}")]
        expected = read_by_gcc(root, "b/unit.cpp", [*absolute, *forced])

        code, flags = code_of(root, texts, LINKS), [*itertools.chain(*options), *forced]
        exact, lenient = (
            set(map(code.sources.fork.resolve, code.reach(["b/unit.cpp"], (), flags, macros).files))
            for macros in (Macros(lambda name: False), None)
        )
        assert exact == expected <= lenient

    check()


def test_what_only_the_compiler_can_resolve_is_unknown(tmp_path):
    text = "#include NAME\n#if __has_include(<x.h>)\n#endif\n#if 0\n#include DEAD\n#endif\n"
    write_files(tmp_path, {"u.cpp": text, "x.h": ""})
    reach = code_of(tmp_path, ["u.cpp", "x.h"]).reach(["u.cpp"], ["."])
    assert ([item.line for item in reach.unknown], list(reach.files)) == ([1, 2], ["u.cpp"])


def test_a_system_header_is_not_a_file_of_the_same_name_beside_the_unit(tmp_path):
    files = {"a/u.cpp": "#include <fenv.h>\n#include </a/fenv.h>\n", "a/fenv.h": ""}
    write_files(tmp_path, files)
    reach = code_of(tmp_path, files).reach(["a/u.cpp"], ["."])
    assert [item.spelling for item in reach.missing] == ["<fenv.h>", "</a/fenv.h>"]


def test_a_long_chain_of_includes_is_followed(tmp_path):
    files = {f"{number}.h": f'#include "{number + 1}.h"\n' for number in range(2000)}
    write_files(tmp_path, files)
    assert list(code_of(tmp_path, files).reach(["0.h"], ()).files) == list(files)


def test_binding_units_reach_their_own_headers_and_the_fork(workspace):
    workspace.write_fork({"csrc/k.cpp": "", "csrc/k.h": ""})
    files = {"a/u.cpp": '#include "../own.h"\n#include <own.h>\n', "own.h": "#include <k.h>\n"}
    workspace.write({f"kernels/demo/binding/{path}": text for path, text in files.items()})
    code = Code(build_tools.plan(workspace.load()).sources)
    reach = code.reach(["@binding/a/u.cpp"], ["csrc", "@binding"])
    assert (list(reach.files)[1:], reach.missing) == (["@binding/own.h", "csrc/k.h"], [])


class WithoutToolkit(Macros):
    """`Macros` leaves `__has_include` open, as a toolkit may have the header. This gcc has none."""

    def is_true(self, condition):
        return super().is_true(re.sub(r"__has_include\s*\([^)]*\)", "0", condition))


def compare_with_gcc(plan, root):
    """With a few real macros it finds what gcc finds. Without macros it finds at least that."""
    code = Code(plan.sources)
    write_files(root, {path: plan.sources.read(path) for path in code.paths})
    defines = {"__cplusplus": "201703L", "__CUDACC__": "1", "__CUDACC_VER_MAJOR__": "13"}
    for unit in plan.units:
        options = [f"-I{root}/{folder}" for folder in unit.include]
        options += ["-undef", *(f"-D{name}={body}" for name, body in defines.items())]
        expected = read_by_gcc(root, unit.source, options)
        macros = WithoutToolkit(lambda name: False)
        for name, body in defines.items():
            macros.define(name, body)
        assert set(code.reach([unit.source], unit.include, (), macros).files) == expected
        assert set(code.reach([unit.source], unit.include).files) >= expected


def test_causal_conv1d_is_read_as_gcc_reads_it(workspace, tmp_path):
    workspace.recipe(
        wheel={"packages": []},
        source={"pypi": "causal-conv1d", "version": "1.5.2", "sha256": CONV},
        library={"backend": "cuda", "archs": ["90a"]},
        units=[{"sources": ["csrc/*.cpp", "csrc/*.cu"]}],
    )
    compare_with_gcc(build_tools.plan(workspace.load()), tmp_path.resolve() / "fork")


@pytest.mark.full
@pytest.mark.parametrize("name", ["flashmla", "hopper_fp8", "aiter_mla"])
def test_shipped_recipes_are_read_as_gcc_reads_them(name, tmp_path):
    plan = build_tools.plan(build_tools.load_recipe(name, REPOSITORY))
    compare_with_gcc(plan, tmp_path.resolve() / "fork")
