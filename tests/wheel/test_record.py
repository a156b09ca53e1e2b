"""The wheel's record: those of earlier releases still open, and damage gives one clear error.

Each file in released/ is the unchanged record of a wheel that the named commit built.
"""

import copy
import json
import random
import zipfile
from pathlib import Path

import pytest

from build_tools import SmokeOptions, audit, index, smoke
from build_tools._selftest.record import Record, RecordError, parse_record

from helpers import REPOSITORY
from helpers.foreign import make_wheel
from helpers.workspace import run_cli

RELEASED = {
    path.stem: path.read_bytes() for path in sorted(Path(__file__).parent.glob("released/*.json"))
}
NEWEST = json.loads(RELEASED["d9ef237-rocm"])


def wheel_with(folder, record, module="demo._C", **files):
    files[f"{module.replace('.', '/')}/kernel-wheels.json"] = record
    return make_wheel(folder, files)


def paths_in(value, path=()):
    """Of every value below this one."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield (*path, key)
            yield from paths_in(value[key], (*path, key))


def at(value, path):
    return at(value[path[0]], path[1:]) if path else value


@pytest.mark.parametrize("name", RELEASED)
def test_a_released_record_keeps_its_values_and_gains_the_newer_keys(name):
    written, read = json.loads(RELEASED[name]), parse_record(RELEASED[name])
    assert read.keys() == Record.__annotations__.keys()
    for path in paths_in(written):
        if not isinstance(at(written, path), dict | list):
            assert at(read, path) == at(written, path)


@pytest.mark.parametrize("name", RELEASED)
def test_every_command_opens_a_released_record(name, tmp_path):
    written = json.loads(RELEASED[name])
    recipe = (REPOSITORY / "kernels/example/kernel.toml").read_text()
    with zipfile.ZipFile(tmp_path / "inputs.zip", "w") as inputs:
        local = recipe.replace('path = "', 'path = "a-local-source" # ')
        inputs.writestr("kernels/example/kernel.toml", local)
    files = {"peer-1.0.dist-info/kernel-wheels-inputs.zip": (tmp_path / "inputs.zip").read_bytes()}
    wheel = wheel_with(tmp_path / "wheels", RELEASED[name], written["module"], **files)

    report = audit(wheel)
    schemas = tuple(f"{op['namespace']}::{op['schema']}" for op in written["operators"])
    assert report.operators == schemas
    # This wheel has no libraries, so it lacks all device code that the record lists.
    lacking = ({"plan"} if written["archs"] else set()) | (
        {"table"} if written["tables"] else set()
    )
    assert {finding.check for finding in report.errors} == lacking
    if not lacking:
        assert index(tmp_path / "wheels").variants == {written["variant"]["name"]: [wheel.name]}
    assert run_cli("rebuild", wheel).refused(2, "Say where it is with --source")
    smoked = smoke(wheel, SmokeOptions(python=["true"]))
    assert (smoked.wheel, smoked.version) == (written["wheel"], written["version"])


def test_a_build_writes_exactly_the_keys_of_the_model(wheel_of):
    written = wheel_of("example", "demo_kernels").record
    assert json.loads(json.dumps(parse_record(json.dumps(written).encode()))) == written
    assert written.keys() == Record.__annotations__.keys()
    assert set(paths_in(json.loads(RELEASED["d9ef237-cpu"])["operators"])) <= set(
        paths_in(written["operators"])
    )


@pytest.mark.parametrize("command", ["audit", "index", "rebuild", "smoke"])
@pytest.mark.parametrize(
    ("record", "words"),
    [
        ('{"format": 1, "wheel', "kernel-wheels.json is damaged: Unterminated string"),
        ("[" * 100_000, "kernel-wheels.json is damaged"),
        (json.dumps(NEWEST | {"archs": "gfx950"}), "record.archs should be of type list"),
        (json.dumps(NEWEST | {"toolchain": {}}), "record.toolchain.origin is missing"),
        ('{"format": 2}', "has format 2, but this kernel-wheels reads only format 1. Upgrade"),
    ],
    ids=["cut", "nested", "type", "missing", "newer"],
)
def test_each_command_gives_the_same_error(tmp_path, command, record, words):
    wheel = wheel_with(tmp_path, record.encode())
    assert run_cli(command, tmp_path if command == "index" else wheel).refused(
        2, f"{wheel}: ", words
    )


def test_a_value_of_the_wrong_type_is_named_wherever_it_is():
    chance = random.Random(0)
    for text in RELEASED.values():
        written = json.loads(text)
        paths = [path for path in paths_in(written) if path[0] != "attributes"]
        for path in chance.sample(paths, 25):
            record = copy.deepcopy(written)
            at(record, path[:-1])[path[-1]] = {} if isinstance(at(record, path), list) else [[]]
            where = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in path)
            with pytest.raises(RecordError) as error:
                parse_record(json.dumps(record).encode())
            assert f"record{where}" in str(error.value)


def test_keys_that_a_later_release_adds_are_kept():
    assert parse_record(json.dumps(NEWEST | {"later": [1]}).encode())["later"] == [1]
