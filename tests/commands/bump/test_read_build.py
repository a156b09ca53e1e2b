"""`--read-build` on recipes that a person wrote or edited. test_histories.py has the rest."""

import pytest

from helpers.adding import setup_py
from helpers.bump import own_text
from helpers.workspace import API, run_cli

RECIPE = """\
format = 1

[wheel]
name = "ours"
version = "1.0"
packages = ["demo"]

[source]
git = "{url}"
commit = "{commit}"
only = ["csrc", "demo"]

[library]
module = "demo._C"
backend = "cuda"
archs = ["8.0", "9.0"] # our GPUs
defines = [
  "TILE=32", # faster for us
  "OURS",
]
cxx_flags = ["-DOLD"]

# The old kernels.
[[units]]
sources = ["csrc/old/*.cu"]

# The binding.
[[units]]
sources = ["csrc/*.cpp"]

# Slow to compile.
[[units]]
sources = ["csrc/dense/*.cu"]
memory_gb = 8

# What it writes.
[operators.answer]
mutates = []
"""


def script(sources, flags, archs, before="", include=()):
    nvcc = [*flags, *(f"-gencode=arch=compute_{n},code=sm_{n}" for n in archs)]
    by_compiler = {"cxx": flags, "nvcc": nvcc}
    settings = f"include_dirs={list(include)}, extra_compile_args={by_compiler}"
    sources = ["csrc/api.cpp", "csrc/answer.cpp", *sources]
    return {"setup.py": before + setup_py(f'CUDAExtension("demo._C", {sources}, {settings})')}


def added(pinned, *options):
    pinned.workspace.recipe_path.unlink()
    source = ("--git", pinned.remote.path, "--pin", "main", "--offline", "--no-check")
    assert run_cli("-C", pinned.workspace.root, "add", "demo", *source, *options).code == 0


def test_the_difference_is_merged_and_the_user_s_edits_stay(pinned):
    kernels = ["csrc/old/a.cu", "csrc/dense/b.cu", "csrc/unwanted/c.cu"]
    flags = ["-DTILE=64", "-DOLD", "-DUNWANTED"]
    pinned.pin(
        {path: own_text(path[-4]) for path in kernels} | script(kernels, flags, [75, 80, 90])
    )
    text = RECIPE.format(url=pinned.remote.path, commit=pinned.old)
    pinned.workspace.recipe_path.write_text(text)
    kernels = [*kernels[1:], "csrc/dense/d.cu", "csrc/unwanted/e.cu", "kernels/f.cu"]
    files = {path: own_text(path[-4]) for path in (*kernels, "csrc/dense/bench.cu")}
    files |= {"csrc/old/a.cu": None, "kernels/f.cu": "#include <lib.h>\n", "deps/lib/lib.h": ""}
    flags = ["-std=c++20", "-DTILE=128", "-DNEW", "-DUNWANTED"]
    new = pinned.remote.commit(
        files | script(kernels, flags, [75, 80, 90, 120], include=["deps/lib"])
    )

    run = pinned.run("--pin", "main", "--read-build", "--json")

    assert run.err.index("runs the fork's setup.py") > 0
    assert (run.code, run.json["build_read"]) == (0, "run")
    assert run.json["warnings"][:2] == [
        "defines keeps your TILE=32, although the fork now has TILE=128",
        "the fork compiles the new csrc/unwanted/e.cu, which the recipe leaves out",
    ]
    for old_text, new_text in {
        pinned.old: new,
        '"demo"]\n\n[library]': '"demo", "kernels/f.cu", "deps/lib"]\n\n[library]',
        '"9.0"]': '"9.0", "sm_120"]',
        '"OURS",\n': '"OURS",\n  "NEW",\n',
        'cxx_flags = ["-DOLD"]\n': 'std = "c++20"\ninclude = ["deps/lib"]\n',
        '[[units]]\nsources = ["csrc/old/*.cu"]\n\n': "",
        '/*.cu"]\nmemory_gb = 8\n': (
            '/*.cu", "kernels/f.cu"]\nmemory_gb = 8\nexclude = ["csrc/dense/bench.cu"]\n'
        ),
    }.items():
        assert old_text in text
        text = text.replace(old_text, new_text)
    assert pinned.workspace.recipe_path.read_text() == text


def test_an_unchanged_build_leaves_an_untidy_recipe_alone(pinned):
    library = {"include": ["./csrc/"], "defines": "A", "cxx_flags": ["-DB", "-DB"]}
    group = {"sources": "csrc/*.cpp", "module": "demo._C", "include": ["csrc"], "defines": ["A"]}
    pinned.pin({"setup.py": setup_py()}, library=library, units=group)
    pinned.remote.commit({"README.md": ""})
    assert [edit["key"] for edit in pinned.bump("--read-build")["recipe_edits"]] == [
        "source.commit"
    ]


def test_a_unit_that_the_fork_drops_but_the_recipe_s_binding_calls_stops_it(pinned):
    pinned.pin({"setup.py": setup_py(), "csrc/api.cpp": "int unused;\n"})
    pinned.workspace.write({"kernels/demo/binding/ours.cpp": API})
    pinned.remote.commit({"setup.py": setup_py('CppExtension("demo._C", ["csrc/api.cpp"])')})
    assert "csrc/answer.cpp defines answer" in pinned.bump("--read-build", code=1)["problems"][0]


def test_no_script_runs_without_the_flag(pinned, tmp_path):
    trace = f"open({str(tmp_path / 'ran')!r}, 'w')\n"
    pinned.pin({"setup.py": trace + setup_py()})
    pinned.remote.commit({"setup.py": f"{trace}#\n{setup_py()}"})
    assert pinned.bump("--dry-run")["build_read"] == "parsed"
    assert not (tmp_path / "ran").exists()
    assert pinned.refuses(["--pin", "main", "--env", "A=1"], 2, "needs --read-build")


def test_switches_given_to_add_are_used_again_but_a_secret_is_not_stored(pinned):
    def switched(value):
        test = 'import os\nis_on = os.getenv("FAST") and os.getenv("API_TOKEN")\n'
        flags = f'extra_compile_args=["-DFAST={value}"] if is_on else []'
        sources = '["csrc/api.cpp", "csrc/answer.cpp"]'
        return {"setup.py": test + setup_py(f'CppExtension("demo._C", {sources}, {flags})')}

    pinned.pin(switched(2))
    added(pinned, "--env", "FAST=1", "--env", "API_TOKEN=hunter2")
    assert pinned.workspace.load().source.build_env == {"FAST": "1"}
    pinned.remote.commit(switched(3))
    pinned.bump("--read-build", "--env", "API_TOKEN=hunter2")
    assert pinned.workspace.load().library.defines == ("FAST=3",)


def test_generated_files_follow_the_pin(pinned):
    def writing(value):
        write = f'open("csrc/config.h", "w").write("#define VALUE {value}\\n")\n' if value else ""
        return {
            "setup.py": write + setup_py(),
            "csrc/api.cpp": '#include "config.h"\n' * bool(value) + API,
        }

    pinned.pin(writing(None))
    added(pinned)
    for value, action in ((1, "added"), (2, "rewritten")):
        pinned.remote.commit(writing(value))
        assert "--read-build" in pinned.bump(code=1)["problems"][0]
        assert pinned.bump("--read-build")["patches"][0]["action"] == action
        assert pinned.built("csrc/config.h") == f"#define VALUE {value}\n"
    pinned.remote.commit(writing(None))
    assert pinned.bump("--read-build")["patches"][0]["action"] == "retired"


@pytest.mark.parametrize(
    ("old", "new", "code", "phrase"),
    [
        (None, None, 0, "--read-build had no effect, because the fork has no setup.py"),
        ("exit(1)", "exit(2)", 0, "the old pin's build cannot be read"),
        (setup_py(), "exit(1)", 1, "the new pin's build cannot be read"),
    ],
    ids=["no script", "fails at both pins", "fails at the new pin"],
)
def test_a_build_that_cannot_be_read_is_never_reported_as_read(pinned, old, new, code, phrase):
    pinned.pin({"setup.py": old} if old else {})
    pinned.remote.commit({"setup.py": new} if new else {"README.md": ""})
    report = pinned.bump("--read-build", code=code)
    assert (report["build_read"], phrase in report["summary"][1]) == ("parsed", True)
