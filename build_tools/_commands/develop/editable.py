"""The small wheel that points a Python to a developed recipe. It is also pip's editable wheel."""

from pathlib import Path

from build_tools._recipe.model import Recipe
from build_tools._util import ToolchainError
from build_tools._util.files import File
from build_tools._util.process import run
from build_tools._wheel.metadata import core_metadata, file_name_of

_FINDER = Path(__file__).parent / "children/finder.py"


def develop_version(recipe: Recipe) -> str:
    """It differs from the wheel's, so that an installer replaces either with the other."""
    version = recipe.wheel.version
    return f"{version}{'.' if '+' in version else '+'}develop"


def write_editable(recipe: Recipe, site: Path, out: Path) -> Path:
    from build_tools._wheel.seal import write_wheel  # slow to import

    files = {path: File(content) for path, content in _files(recipe, site).items()}
    return write_wheel(out, _name(recipe), "py3-none-any", files, {})


def is_installed(recipe: Recipe, site: Path, python: str) -> bool:
    code = f"import sys; print(getattr(sys.modules.get({_module(recipe)!r}), '__file__', ''))"
    if not (found := run([python, "-c", code], failure=ToolchainError).strip()):
        return False
    files = ((Path(found).parent / path, content) for path, content in _files(recipe, site).items())
    return all(path.exists() and path.read_bytes() == content for path, content in files)


def _name(recipe: Recipe) -> str:
    return f"{file_name_of(recipe)}-{develop_version(recipe)}"


def _module(recipe: Recipe) -> str:
    return f"_kernel_wheels_develop_{file_name_of(recipe)}"


def _files(recipe: Recipe, site: Path) -> dict[str, bytes]:
    module, path = _module(recipe), str(site)
    for_type_checkers = f"{path}\n" if path.isascii() and path.isprintable() else ""
    start = f"import {module}; {module}.install({path!a})\n"
    return {
        f"{module}.py": _FINDER.read_bytes(),
        f"{module}.pth": (for_type_checkers + start).encode(),
        f"{_name(recipe)}.dist-info/METADATA": core_metadata(recipe, develop_version(recipe)),
    }
