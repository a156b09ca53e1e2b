"""Builds hopper_fp8 and the altered wheels that it is measured against. Needs no GPU."""

import argparse
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

import build_tools

HERE = Path(__file__).resolve().parent
REPOSITORY = HERE.parent.parent
RECIPE = "hopper_fp8"


def _replace(path: Path, old: str, new: str) -> None:
    text = path.read_text()
    if old not in text:
        raise SystemExit(f"{path.name} no longer contains {old!r}")
    path.write_text(text.replace(old, new))


def _unaligned(recipe: Path, patches: Path) -> None:
    _replace(recipe / "binding/bmm.cpp", "return dense_and_aligned(scale);", "return scale;")


def _slowed(recipe: Path, patches: Path) -> None:
    shutil.copy(HERE / "9999-slow-down.patch", patches)


def _vendored(recipe: Path, patches: Path) -> None:
    for folder in (patches, recipe / "python", recipe / "smoke"):
        shutil.rmtree(folder)
    for file in (recipe / "fakes.py", *recipe.glob("binding/*.cpp"), *recipe.glob("binding/*.cu")):
        file.unlink()
    shutil.copy(HERE / "vendored.cpp", recipe / "binding")
    _replace(recipe / "kernel.toml", '"hopper_fp8._C"', '"vendored_decode"')
    _replace(recipe / "kernel.toml", ', "@binding/*.cu"', "")


VARIANTS: dict[str, Callable[[Path, Path], None]] = {
    "unaligned": _unaligned,
    "slowed": _slowed,
    "vendored": _vendored,
}


def build_variant(name: str, out: Path) -> Path:
    with tempfile.TemporaryDirectory() as scratch:
        recipe, patches = (
            Path(shutil.copytree(REPOSITORY / kind / RECIPE, Path(scratch, kind, RECIPE)))
            for kind in ("kernels", "patches")
        )
        _replace(recipe / "kernel.toml", '"kw-hopper-fp8"', f'"{name}-fp8"')
        VARIANTS[name](recipe, patches)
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
