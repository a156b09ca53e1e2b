"""This tool's own dependencies, found with the standard library alone."""

import ast
import importlib.metadata
import re
from pathlib import Path

_PROJECT = Path(__file__).resolve().parents[3] / "pyproject.toml"
# A checkout lists them as dependencies. An sdist that carries the tool lists them as `requires`.
_LISTS = (
    r'name = "kernel-wheels".*?\ndependencies = (\[.*?\n\])',
    r'requires = (\[.*?\])\nbuild-backend = "build_tools',
)


def tool_requirements() -> list[str]:
    text = _PROJECT.read_text(encoding="utf-8") if _PROJECT.is_file() else ""
    for pattern in _LISTS:
        if listed := re.search(pattern, text, re.DOTALL):
            return list(ast.literal_eval(listed[1]))
    installed = importlib.metadata.requires("kernel-wheels") or ()
    return [text for text in installed if "extra ==" not in text]
