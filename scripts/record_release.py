"""Records a release's public surface in tests/released/NAME, by running that release.

    git worktree add /tmp/release COMMIT
    python scripts/record_release.py /tmp/release COMMIT

It builds the example recipes with the release, which takes a few minutes.
"""

import argparse
import functools
import json
import shutil
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

from surface import command_line, json_shapes, python_api, scenarios

RELEASED = Path(__file__).resolve().parent.parent / "tests/released"


def _as_lines(value: object, depth: int) -> str:
    """JSON with one line for each entry at that depth, so that it can be searched and compared."""
    if not isinstance(value, Mapping) or not value or depth == 0:
        return json.dumps(value)
    entries = (f"{json.dumps(key)}: {_as_lines(item, depth - 1)}" for key, item in value.items())
    return "{\n" + ",\n".join("  " + entry.replace("\n", "\n  ") for entry in entries) + "\n}"


def _json_shapes(checkout: Path, scratch: Path) -> dict[str, object]:
    @functools.cache
    def wheel(recipe: str) -> Path:
        build = ("-C", checkout, "build", recipe, "--locked", "--out", scratch / "wheels")
        return Path(json_shapes.run_command(*build)[1]["wheels"][0]["wheel"])

    found: dict[str, object] = {}
    for scenario in (*scenarios.QUICK, *scenarios.SLOW):
        folder = scratch / scenario.__name__
        folder.mkdir()
        found[scenario.__name__] = scenarios.shapes(scenario, folder, wheel)
    return found


def _keep_inputs(checkout: Path, folder: Path) -> None:
    """The recipes, locks and patches, of each recipe that no other record has unchanged."""
    for recipe in checkout.glob("kernels/*/kernel.toml"):
        patches = checkout.glob(f"patches/{recipe.parent.name}/*.patch")
        names = [path.relative_to(checkout) for path in (*recipe.parent.glob("kernel.*"), *patches)]
        others = [other for other in RELEASED.iterdir() if other != folder]
        if not any(all(_same(checkout / n, other / n) for n in names) for other in others):
            for name in names:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(checkout / name, folder / name)


def _same(first: Path, second: Path) -> bool:
    return second.is_file() and first.read_bytes() == second.read_bytes()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("checkout", type=Path, help="a checkout of the release")
    parser.add_argument("name", help="its version or commit")
    arguments = parser.parse_args()
    checkout, folder = arguments.checkout.resolve(), RELEASED / arguments.name
    sys.path.insert(0, str(checkout))
    import build_tools

    if not Path(build_tools.__file__).is_relative_to(checkout):
        parser.error(f"{checkout} has no build_tools")
    with tempfile.TemporaryDirectory() as scratch:
        records = {
            "python_api": (python_api.describe(), 4),
            "command_line": (command_line.describe(), 1),
            "variables": (command_line.variables(checkout), 1),
            "json_shapes": (_json_shapes(checkout, Path(scratch)), 3),
        }
    folder.mkdir(parents=True, exist_ok=True)
    for name, (value, depth) in records.items():
        (folder / f"{name}.json").write_text(_as_lines(value, depth) + "\n")
    _keep_inputs(checkout, folder)


if __name__ == "__main__":
    main()
