"""Builds hopper_fp8 and the altered wheels that it is measured against. Needs no GPU."""

import argparse
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

import build_tools

REPOSITORY = Path(__file__).resolve().parents[2]
RECIPE = "hopper_fp8"


def _replace(path: Path, old: str, new: str) -> None:
    text = path.read_text()
    if old not in text:
        raise SystemExit(f"{path.name} no longer contains {old!r}")
    path.write_text(text.replace(old, new))


def _unaligned(recipe: Path) -> None:
    _replace(recipe / "binding/bmm.cpp", "return dense_and_aligned(scale);", "return scale;")


def _slowed(recipe: Path) -> None:
    """Makes the decode kernel wait for 10% of the time that it has taken."""
    work = "sum_values(problem, workspace, pipe, warp - 8);"
    wait = "for (const auto until = began + (clock64() - began) * 11 / 10; clock64() < until;) {}"
    _replace(recipe / "binding/mla/attend.cuh", work, f"const auto began = clock64();{work}{wait}")


VARIANTS: dict[str, Callable[[Path], None]] = {"unaligned": _unaligned, "slowed": _slowed}


def build_variant(name: str, out: Path) -> Path:
    with tempfile.TemporaryDirectory() as scratch:
        recipe = Path(scratch, "kernels", RECIPE)
        shutil.copytree(REPOSITORY / "kernels" / RECIPE, recipe)
        _replace(recipe / "kernel.toml", '"kw-hopper-fp8"', f'"{name}-fp8"')
        VARIANTS[name](recipe)
        return build_tools.build(build_tools.load_recipe(RECIPE, scratch), out=out).wheel


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="folder for the wheels")
    out = parser.parse_args().out
    print(
        build_tools.build(build_tools.load_recipe(RECIPE, REPOSITORY), out=out, locked=True).wheel
    )
    for name in VARIANTS:
        print(build_variant(name, out), flush=True)


if __name__ == "__main__":
    main()
