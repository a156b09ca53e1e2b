"""Modes, odd names and warnings, from every kind of source."""

import io
import os
import tarfile
import tempfile
import zipfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from build_tools._sources.tree import Tree
from build_tools._util.files import file_sha256
from build_tools._wheel.inputs import INPUTS_FILE

from helpers.editing import OPERATOR
from helpers.git import Repository
from helpers.wheels import output_of

LATIN_1 = os.fsdecode(b"caf\xe9")
POINTER = "version https://git-lfs.example/v1\n"


def executables(archive):
    return {member.filename for member in archive.infolist() if member.external_attr >> 16 & 0o100}


def pin_as(kind, workspace, cache):
    if kind == "git":
        workspace.recipe(
            source={"git": "../../fork", "commit": Repository(workspace.fork, {}).head}
        )
    elif kind != "path":
        packed = workspace.root / "archive"
        if kind == "tar":
            with tarfile.open(packed, "w:gz") as archive:
                archive.add(workspace.fork, "demo-1")
        else:
            with zipfile.ZipFile(packed, "w") as archive:
                for path in workspace.fork.rglob("*"):
                    archive.write(path, Path("demo-1", path.relative_to(workspace.fork)))
        digest = file_sha256(packed)
        (cache / "downloads").mkdir(parents=True)
        packed.rename(cache / "downloads" / digest)
        workspace.recipe(source={"pypi": "demo", "version": "1", "sha256": digest})


@pytest.mark.parametrize("kind", ["path", "git", "tar", "zip"])
def test_modes_and_lfs_warnings_are_the_same_from_the_cache(workspace, empty_cache, kind):
    workspace.write_fork({"demo/run.sh": "", "demo/a.co": POINTER, "demo/b.co": POINTER})
    (workspace.fork / "demo/run.sh").chmod(0o750)
    pin_as(kind, workspace, empty_cache)
    for _ in range(2):
        said = workspace.run("plan", "--offline").err
        assert "demo/a.co is a Git LFS pointer" in said
        assert "demo/b.co" in said
        assert workspace.fetch(offline=True).executables == {"demo/run.sh"}


def test_modes_odd_names_and_debug_flags_in_a_wheel(warm):
    scripts = ["fork/demo/run.sh", "kernels/demo/python/own.sh", "kernels/demo/smoke/case.sh"]
    licenses = {"a b/LICENSE": "One.", "a_b/LICENSE": "Two.", f"{LATIN_1}/LICENSE": "Three."}
    warm.write(dict.fromkeys(scripts, "") | {"kernels/demo/python/real/a.py": ""})
    (warm.folder / "python/linked").symlink_to("real")
    warm.write_fork(
        {
            "csrc/api.cpp": OPERATOR,
            f"csrc/{LATIN_1}.cpp": os.fsencode(f'#include "{LATIN_1}.h"\n'),
            f"csrc/{LATIN_1}.h": "int value;",
            f"demo/{LATIN_1}.txt": "data",
            **licenses,
        }
    )
    warm.recipe(library={"cxx_flags": ["-g"]})
    warm.build()
    for script in scripts:  # nothing else changes
        (warm.root / script).chmod(0o755)
    wheel = warm.build()

    with zipfile.ZipFile(wheel.path) as archive:
        shipped = {name.rpartition("/")[2] for name in executables(archive)}
        assert shipped == {"run.sh", "own.sh", "case.sh", wheel.library.name}
        carried = zipfile.ZipFile(io.BytesIO(archive.read(f"demo-1.0.dist-info/{INPUTS_FILE}")))
        assert executables(carried) == set(scripts[1:])
    assert {"real/a.py", "linked/a.py"} <= set(wheel.names)
    assert (wheel.site / "demo/café.txt").read_text() == "data"
    texts = [path.read_text() for path in wheel.site.glob("*.dist-info/licenses/upstream/*/*")]
    assert sorted(texts) == sorted(licenses.values())

    assert ".debug_info" not in output_of("readelf", "-S", wheel.library)
    unstripped = Path(warm.last.json["wheels"][0]["log"]).with_name("objects") / wheel.library.name
    assert ".debug_info" in output_of("readelf", "-S", unstripped)
    warm.build("--locked")
    assert "its wheel is reused" in warm.last.err
    assert "debug information for host code is stripped" in warm.last.err
    assert "ships as demo/café.txt" in warm.last.err


PATHS = st.lists(st.sampled_from(["a", "b", "x", "y", "..", "."]), min_size=1, max_size=4).map(
    "/".join
)


@given(st.dictionaries(st.sampled_from(["x", "y", "a/x", "a/b/y"]), PATHS), PATHS)
def test_a_snapshot_follows_links_as_the_system_does(links, path):
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder).resolve() / "/".join("_" * 12)  # deep, so that `..` finds nothing else
        (root / "a/b").mkdir(parents=True)
        for link, target in (links := {"z": "a"} | links).items():
            (root / link).symlink_to(target)
        resolved = Tree(Path("nowhere"), (), links, {}).resolve(path)
        if (root / path).exists():
            assert resolved == os.path.relpath((root / path).resolve(), root)
