"""The first lines of a report, in each of its forms, and the wheel's version."""

import re

import pytest
from packaging.version import Version

from helpers.adding import setup_py
from helpers.bump import LINES

FOLLOWS_PIN = {"version_scheme": "pin"}


def binding(*names, before="", form='m.def("{0}", &{0});'):
    declared = "".join(f"int {name}();\n" for name in names)
    body = "\n".join(map(form.format, names))
    return {"csrc/api.cpp": f"{before}\n{declared}PYBIND11_MODULE(N, m) {{\n{body}\n}}\n"}


def test_the_worst_bump_has_a_verdict_of_ten_lines_in_every_form(pinned):
    names = [f"op{number}" for number in range(60)]
    table = {"hsa/t.csv": "heads,name\n16,a\n"}
    pinned.pin(binding(*names) | table | {"csrc/lines.h": LINES, "setup.py": setup_py()})
    pinned.patch({"csrc/lines.h": LINES + "int ours;\n"})
    repository = pinned.as_repository()
    api = binding(*names[:2], before='#include "gone.h"')["csrc/api.cpp"].replace("op0()", "op0(T)")
    changes = {"csrc/api.cpp": api, "hsa/t.csv": table["hsa/t.csv"] + "32,b\n", "LICENSE": "No.\n"}
    pinned.move("csrc/lines.h", "csrc/a/lines.h", files=changes | {"setup.py": f"#\n{setup_py()}"})
    markdown = pinned.run("--pin", "main", "--dry-run", "--force", "--markdown").out
    summary = pinned.run("--pin", "main", "--commit", "--force").out.partition("\n\n")[0]

    assert [line.partition(":")[0] for line in summary.splitlines()[1:]] == [
        "Review before you merge.",
        *("- Forced past", "- Operators lost", "- Operators changed", "- Patches to look at"),
        *("- Warning", "- Also see", "- Checked", "- Next"),
    ]
    assert "op10, op11, op12, op13, op14, op15 and 52 more" in summary
    assert "build files were only parsed" in summary
    assert "--read-build" in summary.splitlines()[-1]
    message = repository.git("log", "-1", "--format=%B")
    assert message.replace("\n\n", "\n", 1).startswith(summary)
    assert "hsa/t.csv gains the row heads=32 name=b" in message
    top, _, folded = markdown.partition("<details")
    assert re.sub(r"[`*#]", "", top).split()[:60] == summary.split()[:60]
    assert folded.count("<details") + 1 == folded.count("</details>") == folded.count("<summary>")


def test_a_bump_with_nothing_to_review_says_so(pinned):
    pinned.pin(wheel=FOLLOWS_PIN)
    pinned.remote.commit({"README.md": "new\n"})
    report = pinned.bump()
    assert (report["verdict"], report["warnings"], len(report["summary"])) == ("safe", [], 3)
    assert "--read-build" not in "".join(report["summary"])


@pytest.mark.parametrize(
    ("macro", "form"),
    [
        ("#define BIND(f) m.def(#f, &f)", "BIND({});"),
        ('#define DEF(n, ...) m.def(n, __VA_ARGS__)\n#define OP(f) DEF(#f, &f, "doc")', "OP({});"),
        ('#define BIND(n) m.def("o" #n, &o ## n)', "BIND({0[1]});"),
    ],
)
def test_a_lost_operator_is_named_if_a_macro_bound_it(pinned, macro, form):
    pinned.pin(binding("o1", "o2", before='#include "bind.h"', form=form) | {"csrc/bind.h": macro})
    pinned.remote.commit(binding("o1", before='#include "bind.h"', form=form))
    report = pinned.bump()
    assert report["summary"][1] == "Operators lost: o2"
    assert report["operators"] == [{"name": "o2", "old": "o2() -> int", "new": None}]


def test_an_operator_is_lost_if_the_module_stops_calling_its_registration(pinned):
    registrations = "".join(f'void bind_{n}(M& m) {{ m.def("{n}", [] {{}}); }}\n' for n in "ab")
    declared = "void bind_a(M& m);\nvoid bind_b(M& m);"
    calling = {"before": declared, "form": "bind_{}(m);"}
    pinned.pin(binding("a", "b", **calling) | {"csrc/answer.cpp": registrations})
    pinned.remote.commit(binding("a", **calling))
    assert pinned.bump()["summary"][1] == "Operators lost: b"


@pytest.mark.parametrize(
    ("old", "new", "phrase"),
    [("(demo,", "(v2,", "torch.ops.demo is gone"), ('m.impl("f", g);', "", "f has lost a kernel")],
)
def test_a_new_namespace_or_a_lost_kernel_is_in_the_verdict(pinned, old, new, phrase):
    code = 'TORCH_LIBRARY(demo, m) {\nm.def("f() -> ()");\nm.impl("f", g);\n}\n'
    pinned.pin({"csrc/api.cpp": code})
    pinned.remote.commit({"csrc/api.cpp": code.replace(old, new)})
    assert phrase in pinned.bump()["summary"][1]


def test_a_comment_that_goes_with_its_line_is_reported(pinned):
    pinned.pin({"old.cpp": "int old;\n"}, units=[{"sources": ["csrc/*.cpp", "old.cpp"]}])
    path = pinned.workspace.recipe_path
    path.write_text(path.read_text().replace(' "old.cpp"]', '\n"old.cpp", # needed by X\n]'))
    pinned.remote.commit({"old.cpp": None})
    assert "this comment went with its line: # needed by X" in pinned.bump()["warnings"]


def test_computed_names_are_reported_as_not_checked(pinned):
    pinned.pin(binding("a", "b", form="m.def(name_of({0}), &{0});"), wheel=FOLLOWS_PIN)
    pinned.remote.commit(binding("a", form="m.def(name_of({0}), &{0});"))
    assert "only --verify can tell" in pinned.bump()["summary"][1]


def test_a_fixed_version_stays_and_gets_a_warning(pinned):
    pinned.remote.commit()
    assert "wheel.version stays 1.0" in pinned.bump()["summary"][1]
    assert pinned.workspace.plan()["version"] == "1.0"
    assert pinned.bump()["warnings"] == []  # the pin does not move
    pinned.remote.commit()
    assert "goes back from 1.0 to 0.9" in pinned.bump("--wheel-version", "0.9")["warnings"][0]
    pinned.remote.commit()
    assert pinned.bump("--wheel-version", "1.1")["warnings"] == []


def test_the_pin_scheme_gives_each_commit_a_higher_version(pinned, monkeypatch):
    pinned.pin(wheel=FOLLOWS_PIN | {"version": "2.1rc1+ours"})
    versions = [pinned.workspace.plan()["version"]]
    for date in ("2030-01-31T23:59:59+02:00", "2030-01-31T22:00:00+00:00"):
        monkeypatch.setenv("GIT_COMMITTER_DATE", date)
        pinned.remote.commit()
        assert pinned.bump()["warnings"] == []
        versions.append(pinned.workspace.plan()["version"])
    assert versions[1:] == ["2.1rc1.post20300131215959+ours", "2.1rc1.post20300131220000+ours"]
    assert sorted(versions, key=Version) == versions
    pinned.remote.commit(message="in the same second")
    assert "wheel.version stays" in pinned.bump()["warnings"][0]
