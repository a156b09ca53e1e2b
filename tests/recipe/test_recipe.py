import pytest
import tomlkit
from hypothesis import given
from hypothesis import strategies as st

import build_tools
from build_tools import InputError

from helpers.workspace import run_cli

CLEAN = f"""format = 1

[wheel]
name = "demo-kernels"
version = "1.10"
torch = "2.10"

[source]
git = "https://example.org/demo.git"
commit = "{"ab" * 20}"

[library]
module = "demo._C"
backend = "cuda"
archs = ["9.0", "10.0"]
include = ["csrc/include"]

[[units]]
sources = ["csrc/*.cu"]
"""


def load(workspace, text):
    workspace.write({"kernels/demo/kernel.toml": text})
    return workspace.load()


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.encode("utf-16"),
        CLEAN.replace('"2.10"', "2.10").replace('"1.10"', "1.10"),
        CLEAN.replace('"cuda"', '"CUDA"'),
        CLEAN.replace("ab" * 20, " " + "AB" * 20),
        CLEAN.replace('["9.0", "10.0"]', "[9.0, 10.0]"),
        CLEAN.replace('["csrc/*.cu"]', '"./csrc/*.cu"'),
        CLEAN.replace('"csrc/include"', "'csrc\\include\\'"),
        CLEAN.replace("[[units]]", "[units]"),
        CLEAN.replace("[wheel]", '[wheel]\ndescription = ""'),
    ],
    ids=range(11),
)
def test_recipe_as_people_save_it(workspace, saved):
    assert load(workspace, saved) == load(workspace, CLEAN)
    assert workspace.load().wheel.torch == "2.10"


@pytest.mark.parametrize(
    ("old", "new", "phrases"),
    [
        ("backend =", "bakend =", ["library.bakend", "Did you mean 'backend'"]),
        ("[library]", "[libary]", ["Did you mean 'library'"]),
        ('"cuda"', '"cudo"', ["library.backend", "'cuda'"]),
        ('module = "demo._C"', "", ["library.module: missing"]),
        ('"demo._C"', '"demo/_C"', ["library.module"]),
        ('"2.10"', "2.1", ["wheel.torch", "older"]),
        ('"1.10"', '"latest"', ["wheel.version"]),
        ('"1.10"', "true", ["wheel.version: must be a string"]),
        ("ab" * 20, "abc1234", ["source.commit", "40 hex"]),
        ("ab" * 20, "--upload-pack=x", ["source.commit"]),
        ("https://example.org/demo.git", "--upload-pack=x", ["source.git"]),
        ("[source]", '[source]\npath = "x"', ["exactly one", "git and path"]),
        ("[source]", '[source]\nversion = "1"', ["source.version: goes with pypi"]),
        ("[source]", '[source]\nsubmodule = "yes"', ["true or false"]),
        ("format = 1", "format = 2", ["format 2", "Upgrade"]),
        ("format = 1", "", ["format = 1"]),
        ('"csrc/*.cu"', '"../x.cu"', ["units[0].sources[0]", "leaves the fork"]),
        ("[[units]]", '[[units]]\nfeature = "x"', ["no [features.x]"]),
        ("[[units]]", "[[units]]\nmemory_gb = 0", ["positive"]),
        ("[[units]]", '[[units]]\ncxx_flags = ["-DA=$(id)"]', ["`defines`"]),
        ("[[units]]", '[[units]]\ncuda_flags = ["-Xptxas -v"]', ["['-Xptxas', '-v']"]),
        ("[[units]]", '[[units]]\ncuda_flags = ["-arch=sm_90"]', ["`archs`"]),
        ("[[units]]", '[[units]]\ndefines = ["A=1\\n#include <x>"]', ["one line"]),
        ("[wheel]", '[wheel]\ndependencies = ["x @ https://example.org/x"]', ["URL"]),
        ("[[units]]", '[[units]]\ncuda_flags = ["-dc"]', ["-rdc=true"]),
        ("[[units]]", '[[units]]\ncxx_flags = ["-Icsrc"]', ["`include`"]),
        ("[wheel]", '[wheel]\nlicense = "Mine"', ["wheel.license"]),
        ('"cuda"', "\u201ccuda\u201d", ["not valid TOML", "line 14", "curly quotes"]),
        ("[wheel]", "<<<<<<< HEAD\n[wheel]", ["conflict markers"]),
    ],
)
def test_bad_recipe_names_file_key_and_cause(workspace, old, new, phrases):
    workspace.write({"kernels/demo/kernel.toml": CLEAN.replace(old, new)})
    assert workspace.run("plan").refused(2, "kernel.toml", *phrases)


def test_recipe_in_another_encoding_names_the_line(workspace):
    with pytest.raises(InputError, match="line 1 is not UTF-8"):
        load(workspace, ("# café\n" + CLEAN).encode("latin-1"))


def test_huge_recipe_is_refused(workspace):
    with pytest.raises(InputError, match="limit of 1 MiB"):
        load(workspace, CLEAN + "#" * (1 << 20))


def test_recipe_is_found_by_name_or_folder(workspace, tmp_path):
    assert build_tools.load_recipe("kernels/demo/", workspace.root) == workspace.load()
    assert run_cli("-C", workspace.root, "plan", "dmeo").refused(2, "Did you mean 'demo'")
    assert run_cli("-C", tmp_path, "plan", "demo").refused(2, "no kernels/ folder")


VALUES = st.recursive(
    st.booleans() | st.integers(-(2**63), 2**63 - 1) | st.floats() | st.text() | st.dates(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("ab0"), inner, max_size=3),
    max_leaves=5,
)


def loads_or_is_refused(workspace, text):
    try:
        return isinstance(load(workspace, text), build_tools.Recipe)
    except InputError as error:
        return "kernel.toml" in str(error)


@given(st.data(), VALUES)
def test_any_value_in_any_key(workspace, data, value):
    document = tomlkit.parse(CLEAN).unwrap()
    table = data.draw(st.sampled_from([document, document["library"], document["units"][0]]))
    table[data.draw(st.sampled_from([*table, "features", "operators", "defines"]))] = value
    assert loads_or_is_refused(workspace, tomlkit.dumps(document))


@given(st.integers(0, len(CLEAN)), st.integers(0, 20), st.binary(max_size=6))
def test_any_damage_to_the_text(workspace, start, length, junk):
    clean = CLEAN.encode()
    assert loads_or_is_refused(workspace, clean[:start] + junk + clean[start + length :])
