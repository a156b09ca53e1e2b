"""A bump that would break the recipe stops, names the lines to add, and changes nothing."""

import re

import pytest
import tomlkit

from helpers.adding import setup_py
from helpers.bump import own_text
from helpers.git import Repository
from helpers.workspace import ANSWER, API

ONLY = {"only": ["csrc", "demo"]}
LISTED = [{"sources": ["csrc/api.cpp", "csrc/answer.cpp"]}]


def module(body, before=""):
    return f"#include <torch/extension.h>\n{before}\nPYBIND11_MODULE(N, m) {{\n{body}\n}}\n"


def stops(pinned, *options):
    """The lines that the report asks for."""
    before = pinned.state()
    report = pinned.bump(*options, code=1)
    assert (pinned.state(), report["verdict"]) == (before, "stopped")
    pinned.report = report
    return [tuple(fix.values()) for failure in report["failed_checks"] for fix in failure["fixes"]]


def apply(pinned, fixes):
    """Does what the report says, as a user would."""
    document = tomlkit.parse(pinned.workspace.recipe_path.read_text())
    for key, line, action in fixes:
        *tables, name = re.findall(r"\w+", key)
        table, value = document, tomlkit.value(line.removesuffix(","))
        for part in tables:
            table = table[int(part)] if part.isdecimal() else table.setdefault(part, {})
        if action == "set":
            table[name] = value
        else:
            getattr(table.setdefault(name, []), "append" if action == "add" else "remove")(value)
    pinned.workspace.recipe_path.write_text(tomlkit.dumps(document))


def script(*flags, more=""):
    arguments = f'["csrc/api.cpp", "csrc/answer.cpp"], extra_compile_args={list(flags)} + more'
    return f"import os\nmore = []\n{more}\n" + setup_py(f'CppExtension("demo._C", {arguments})')


def including(*lines):
    return {"csrc/answer.cpp": "".join(f"#include {line}\n" for line in lines) + ANSWER}


FIXABLE = {
    "the binding is rewritten elsewhere": (
        {},
        {"csrc/api.cpp": None, "csrc/api/all.cpp": module('m.def("answer", &a);', own_text("a"))},
        {},
        [("units[0].sources", '"csrc/api/all.cpp",', "add")],
    ),
    "an operator moves to a unit of its own": (
        {"csrc/api.cpp": API.replace("m.def(", 'm.def("b", &answer); m.def(')},
        {"csrc/api.cpp": API, "more/b.cpp": 'void bind(M& m) { m.def("b", [] {}); }\n'},
        {"source": ONLY},
        [("source.only", '"more/b.cpp",', "add"), ("units[0].sources", '"more/b.cpp",', "add")],
    ),
    "a kernel's registration moves": (
        {"csrc/answer.cpp": ANSWER + 'TORCH_LIBRARY_IMPL(a, CPU, m) { m.impl("f", &answer); }'},
        {
            "csrc/answer.cpp": ANSWER,
            "cpu/f.cpp": 'TORCH_LIBRARY_IMPL(a, CPU, m) { m.impl("f", g); }',
        },
        {},
        [("units[0].sources", '"cpu/f.cpp",', "add")],
    ),
    "a called function is in a new unit": (
        {},
        {
            "csrc/answer.cpp": "int half();\nint answer() { return 2 * half(); }\n",
            "csrc/lib/half.cpp": "int half() { return 21; }\n",
            "csrc/lib/test.cpp": "int main() {}\n",
        },
        {},
        [("units[0].sources", '"csrc/lib/half.cpp",', "add")],
    ),
    "a template gains an instantiation": (
        {"csrc/run64.cpp": "template void run<64>();\n"},
        {"csrc/run128.cpp": "template void run<128>();\n"},
        {"units": [{"sources": ["csrc/a*.cpp", "csrc/run64.cpp"]}]},
        [("units[0].sources", '"csrc/run128.cpp",', "add")],
    ),
    "a new header and what it includes are outside source.only": (
        {},
        including('"../common/a.h"') | {"common/a.h": '#include "b.h"\n', "common/b.h": ""},
        {"source": ONLY},
        [("source.only", '"common/a.h",', "add"), ("source.only", '"common/b.h",', "add")],
    ),
    "a rewritten header leaves source.only": (
        including('"util.h"') | {"csrc/util.h": own_text("old"), "lib/x/util.h": ""},
        {"csrc/util.h": None, "lib/x/util.h": own_text("new")},
        {"source": ONLY},
        [("source.only", '"lib/x/util.h",', "add"), ("library.include", '"lib/x",', "add")],
    ),
    "an excluded header is now included": (
        {"csrc/tests/mock.h": ""},
        including('"tests/mock.h"'),
        {"source": {"exclude": ["csrc/tests"]}},
        [("source.exclude", '"csrc/tests",', "remove")],
    ),
    "a header becomes a source file and is still included": (
        including('"part.h"') | {"csrc/part.h": own_text("part")},
        including('"part.cpp"') | {"csrc/part.h": None, "csrc/part.cpp": own_text("part")},
        {},
        [("units[0].exclude", '"csrc/part.cpp",', "add")],
    ),
    "a shipped module imports a new package": (
        {},
        {"demo/__init__.py": "import os, demo_tools\n", "demo_tools/__init__.py": ""},
        {},
        [("wheel.packages", '"demo_tools",', "add")],
    ),
    "setup.py raises the standard": (
        {"setup.py": script("-std=c++17")},
        {"setup.py": script("-std=c++20")},
        {},
        [("library.std", '"c++20"', "set")],
    ),
    "CMake raises the standard": (
        {"CMakeLists.txt": "set(CMAKE_CXX_STANDARD 17)\n"},
        {"CMakeLists.txt": "set(CMAKE_CXX_STANDARD 20)\n"},
        {},
        [("library.std", '"c++20"', "set")],
    ),
    "setup.py changes a macro and a flag": (
        {"setup.py": script("-DTILE=1", "-O3")},
        {"setup.py": script("-DTILE=2", "-g", "-ffast-math")},
        {"library": {"defines": ["TILE=1"]}},
        [
            ("library.defines", '"TILE=1",', "remove"),
            ("library.defines", '"TILE=2",', "add"),
            ("library.cxx_flags", '"-ffast-math",', "add"),
        ],
    ),
    "a module that setup.py imports raises the standard": (
        {"setup.py": script(more="from tools.flags import more"), "tools/flags.py": "more = []"},
        {"tools/flags.py": 'more = ["-std=c++20"]'},
        {},
        [("library.std", '"c++20"', "set")],
    ),
    "a glob matches a file that setup.py does not compile": (
        {"setup.py": script()},
        {"csrc/bench.cpp": "int main() {}\n"},
        {},
        [("units[0].exclude", '"csrc/bench.cpp",', "add")],
    ),
}


@pytest.mark.parametrize(("old", "new", "recipe", "fixes"), FIXABLE.values(), ids=FIXABLE)
def test_the_lines_that_it_asks_for_are_enough(pinned, old, new, recipe, fixes):
    pinned.pin(old, **recipe)
    pinned.remote.commit(new)
    assert stops(pinned) == fixes
    apply(pinned, fixes)
    pinned.bump()


UNFIXABLE = {
    "an included header is deleted": (
        including('"util.h"') | {"csrc/util.h": ""},
        {"csrc/util.h": None},
        'includes "util.h", which was csrc/util.h',
    ),
    "an archive lacks a new header": ({}, including('"cuda_config.h"'), "has no such file"),
    "the binding is deleted": ({}, {"csrc/api.cpp": None}, "demo._C has lost its binding"),
    "an operator goes under a macro that is off": (
        {},
        {"csrc/api.cpp": module('#ifdef WITH_IT\nm.def("answer", &answer);\n#endif')},
        "answer is now bound under an #if",
    ),
    "the bridge lacks a new API": (
        {},
        {"csrc/answer.cpp": ANSWER + "void f(py::module m) { py::vectorize(m); }\n"},
        "csrc/answer.cpp:5: py::vectorize",
    ),
    "setup.py is deleted": ({"setup.py": script()}, {"setup.py": None}, "no build file"),
    "the module is renamed": (
        {"setup.py": script()},
        {"setup.py": script().replace("demo._C", "demo._ops")},
        "setup.py no longer has the module demo._C",
    ),
    "a new macro depends on the environment": (
        {"setup.py": script()},
        {"setup.py": script(more='if os.getenv("SMALL"):\n  more = ["-DNO_HALF"]')},
        "use --read-build",
    ),
    "a switch has another default": (
        {"setup.py": script(more='on = os.getenv("X", "")\nif on:\n  more = ["-DX"]')},
        {"setup.py": script(more='on = os.getenv("X", "1")\nif on:\n  more = ["-DX"]')},
        "when or where it uses -DX",
    ),
}


@pytest.mark.parametrize(("old", "new", "phrase"), UNFIXABLE.values(), ids=UNFIXABLE)
def test_it_stops_where_no_line_would_help_unless_forced(pinned, old, new, phrase):
    pinned.pin(old)
    pinned.remote.commit(new)
    assert stops(pinned) == []
    assert phrase in "".join(pinned.report["problems"])
    report = pinned.bump("--force")
    assert (report["verdict"], report["problems"]) == ("review", [])
    assert report["summary"][1].startswith("Forced past: ")


HARMLESS = {
    "the system's header has the name of one of the fork's": (
        including("<fenv.h>", '"lib/arch/sm70.h"')
        | {"csrc/lib/arch/fenv.h": "", "csrc/lib/arch/sm70.h": '#include "fenv.h"\n'},
        {"README.md": "new\n"},
    ),
    "a missing header is for another platform": (
        {},
        {"csrc/answer.cpp": f'#ifdef _WIN32\n#include "windows_only.h"\n#endif\n{ANSWER}'},
    ),
    "the toolchain's headers are quoted": ({}, including('"math.h"', '"ATen/ATen.h"', "<span>")),
    "the fork also has a copy of a toolkit's header": (
        {"deps/cccl/cuda/std/limits": ""},
        including("<cuda/std/limits>"),
    ),
    "an include is optional": (
        {},
        {"csrc/answer.cpp": f'#if __has_include("a.h")\n#include "a.h"\n#endif\n{ANSWER}'},
    ),
    "other build files are not the wheel's": (
        {"setup.py": script()},
        {"build_docs.sh": "cmake -DDOCS=ON", "CMakeLists.txt": "set(CMAKE_CXX_STANDARD 20)"},
    ),
    "a new flag is for Windows": (
        {"setup.py": script()},
        {"setup.py": script(more='if sys.platform == "win32":\n  more = ["-DNOMINMAX"]')},
    ),
    "a switch has been off all along": (
        {"setup.py": script(more='if os.getenv("SMALL"):\n  more = ["-DNO_HALF"]')},
        {"csrc/answer.cpp": f"#ifndef NO_HALF\n{ANSWER}#endif\n"},
    ),
    "setup.py changes a branch that the recipe does not copy": (
        {"setup.py": script(more='if os.name == "nt":\n  more = ["-DWIN"]')},
        {"setup.py": script("-lineinfo", more='if os.name == "nt":\n  more = ["-DWIN", "-DX"]')},
    ),
    "a new test has a function of the same name": (
        {},
        {"tests/a.cpp": "int answer() { return 0; }\nint main() {}\n"},
    ),
}


@pytest.mark.parametrize(("old", "new"), HARMLESS.values(), ids=HARMLESS)
def test_a_harmless_change_edits_only_the_pin(pinned, old, new):
    pinned.pin(old)
    pinned.remote.commit(new)
    text = pinned.run("--pin", "main", "--dry-run").out
    assert [line for line in text.splitlines() if "add to library" in line] == []
    assert [edit["key"] for edit in pinned.bump()["recipe_edits"]] == ["source.commit"]


def test_a_dependency_is_followed_into_a_submodule(pinned, tmp_path):
    headers = {f"include/lib/{name}.h": own_text(name) for name in "ab"}
    vendored = {f"csrc/lib/{path}": text for path, text in headers.items()}
    include = {"include": ["csrc/lib/include"]}
    pinned.pin(vendored | including("<lib/a.h>"), source=ONLY, library=include)
    pinned.remote.commit(dict.fromkeys(vendored))
    pinned.remote.add_submodule(Repository(tmp_path / "lib", headers), "deps/lib")
    pinned.bump()
    assert pinned.workspace.load().library.include == ("deps/lib/include",)
    assert pinned.built("deps/lib/include/lib/a.h") == own_text("a")


def test_a_dependency_in_a_submodule_that_cannot_be_read_stops_it(pinned, tmp_path):
    vendored = {"csrc/lib/lib/a.h": own_text("a")}
    pinned.pin(vendored | including("<lib/a.h>"), source=ONLY, library={"include": ["csrc/lib"]})
    pinned.remote.commit(dict.fromkeys(vendored))
    pinned.remote.add_submodule(Repository(tmp_path / "lib", {"x": ""}), "deps/lib", "../nowhere")
    pinned.remote.git("submodule", "deinit", "--force", "--quiet", "--all")
    stops(pinned)
    assert "a submodule that the recipe leaves out: deps/lib" in pinned.report["problems"][0]


@pytest.mark.parametrize("is_new", [True, False])
def test_only_the_files_that_moved_into_a_large_folder_are_taken(pinned, is_new):
    others = {f"tools/t{n}.cpp": own_text(f"tool{n}") for n in range(9)}
    moving = {f"csrc/util/{name}.cpp": own_text(name) for name in "ab"}
    source, units = {"only": ["csrc/*.cpp", "csrc/util", "demo"]}, ["csrc/*.cpp", "csrc/util/*.cpp"]
    pinned.pin(moving | ({} if is_new else others), source=source, units=[{"sources": units}])
    pinned.move("csrc/util/a.cpp", "tools/a.cpp", "csrc/util/b.cpp", "tools/b.cpp", files=others)
    pinned.bump()
    taken = [path for path in pinned.workspace.fetch().files if path.startswith("tools")]
    assert taken == pinned.units()[2:] == ["tools/a.cpp", "tools/b.cpp"]


@pytest.mark.parametrize(("option", "number"), [((), 0), (("--dry-run",), 1)])
def test_advice_numbers_a_group_as_the_recipe_on_disk_does(pinned, option, number):
    pinned.pin({"old/a.cpp": own_text("a")}, units=[{"sources": ["old/*.cpp"]}, *LISTED])
    pinned.remote.commit({"old/a.cpp": None, "csrc/new.cpp": "int unused;\n"})
    [advice] = pinned.bump(*option)["untaken"]
    assert advice["key"] == f"units[{number}].sources"
    assert "csrc/api.cpp" in pinned.workspace.load().units[number].sources


def test_verify_lets_the_compiler_overrule_a_check(warm, tmp_path):
    from helpers.bump import Pinned

    pinned = Pinned(warm, tmp_path / "remote")
    pinned.remote.commit(including('"glob.h"'))
    stops(pinned)
    report = pinned.bump("--verify")
    assert (report["failed_checks"], len(report["verified"]["operators"])) == ([], 1)
