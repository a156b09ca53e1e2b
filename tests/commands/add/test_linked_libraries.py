"""Static libraries, and other things that a build script does besides listing its sources."""

import subprocess

import pytest

import build_tools

from helpers.adding import notes_on_the_fork, setup_py
from helpers.workspace import ANSWER, FORK

WITHOUT_ANSWER = {name: text for name, text in FORK.items() if name != "csrc/answer.cpp"}
SOURCE = WITHOUT_ANSWER | {"lib/answer.cpp": ANSWER, "lib/unused.cpp": "", "lib/inc/a.h": ""}
MAKE = "g++ -Iinc -DFAST=1 -fPIC -c answer.cpp -o a.o && ar rcs libanswer.a a.o"


def linking(how, more=""):
    return setup_py(f'CppExtension("demo._C", ["csrc/api.cpp"], {how})', more)


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    folder = tmp_path_factory.mktemp("archive")
    (folder / "answer.cpp").write_text(ANSWER)
    subprocess.run(MAKE, shell=True, cwd=folder, check=True)
    return (folder / "libanswer.a").read_bytes()


@pytest.mark.parametrize(
    "how",
    [
        'libraries=["answer"], library_dirs=["lib"]',
        'extra_link_args=["-Wl,-Llib,-l:libanswer.a"]',
    ],
)
def test_a_prebuilt_archive_is_linked(adding, archive, how):
    adding.add(WITHOUT_ANSWER | {"lib/libanswer.a": archive, "setup.py": linking(how)})
    recipe = adding.recipe
    assert (recipe.link, recipe.library.libraries) == ({"demo._C": ("lib/libanswer.a",)}, ())


@pytest.mark.full
def test_the_wheel_has_the_archives_code(warm, archive):
    warm.write_fork({"csrc/answer.cpp": None, "lib/libanswer.a": archive})
    warm.recipe(link={"demo._C": ["lib/libanswer.a"]})
    assert warm.build().python("import demo; print(demo.answer())") == "42"


@pytest.mark.parametrize(
    "script",
    [
        f"import os\nos.system('cd lib && {MAKE}')\n"
        + linking('extra_objects=["lib/libanswer.a"]'),
        linking(
            "",
            'libraries=[("answer", {"sources": ["lib/answer.cpp"], "include_dirs": ["lib/inc"], '
            '"macros": [("FAST", "1")]})]',
        ),
    ],
)
def test_an_archive_that_the_build_makes_becomes_units(adding, script):
    report = adding.add(SOURCE | {"setup.py": script})
    _, unit = build_tools.plan(adding.recipe).units
    assert (unit.source, unit.include) == ("lib/answer.cpp", ("lib/inc",))
    assert "-DFAST=1" in unit.flags
    assert (report["unused"], notes_on_the_fork(report)) == (["lib/unused.cpp"], [])


def test_an_archive_that_is_nowhere_stops_add(adding):
    adding.write(SOURCE | {"setup.py": linking('extra_objects=["lib/libanswer.a"]')})
    assert adding.run().refused(2, "links lib/libanswer.a, but the fork has no such file")


@pytest.mark.parametrize(
    ("link", "phrase"),
    [
        ({"demo._c": "a.a"}, "Did you mean 'demo._C'"),
        ({"demo._C": "LICENSE"}, "a .a or .o file"),
        ({"demo._C": "gone.a"}, "has no gone.a"),
        ({"demo._C": "pointer.a"}, "not a static library"),
    ],
)
def test_bad_links(workspace, link, phrase):
    workspace.write_fork({"pointer.a": "text"})
    workspace.recipe(link=link)
    assert workspace.run("plan").refused(2, phrase)
