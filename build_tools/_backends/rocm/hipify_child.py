"""Runs torch's hipify in the current folder: `hipify_child.py TORCH_UTILS_FOLDER < GROUPS`.

It prints the copy of each file as JSON. torch is not imported: its hipify is plain Python.
"""

import contextlib
import glob
import importlib
import json
import os
import resource
import sys
from pathlib import Path
from typing import Any

# hipify's search for `>>>` never ends if there is none, and takes more memory in each round.
_MEMORY_LIMIT = 1 << 30


def _copies(hipify: Any, groups: list[dict[str, list[str]]]) -> dict[str, str]:
    root = str(Path.cwd())
    for group in groups:
        hipify.hipify(  # as torch.utils.cpp_extension.CUDAExtension calls it
            project_directory=root,
            output_directory=root,
            header_include_dirs=group["include"],
            includes=[f"{glob.escape(root)}/*"],
            extra_files=[str(Path(root, source)) for source in group["sources"]],
            is_pytorch_extension=True,
            hipify_extra_files_only=True,
        )
    return {
        os.path.relpath(path): os.path.relpath(result.hipified_path)
        for path, result in hipify.HIPIFY_FINAL_RESULT.items()
        if result.hipified_path not in (None, path)
    }


def _failure(hipify: Any, error: Exception) -> dict[str, str]:
    results = hipify.HIPIFY_FINAL_RESULT.items()
    started = [path for path, result in results if result.current_state.name == "INITIALIZED"]
    causes = {
        MemoryError: "it ran out of memory, as it does for a `<<<` without a `>>>`",
        UnicodeDecodeError: "the file is not UTF-8",
    }
    return {
        "path": os.path.relpath(started[-1]) if started else "the fork",
        "cause": causes.get(type(error), f"{type(error).__name__}: {error}"),
    }


def main(torch_utils: str) -> None:
    sys.path.append(torch_utils)
    hipify = importlib.import_module("hipify.hipify_python")
    hard_limit = resource.getrlimit(resource.RLIMIT_DATA)[1]
    with contextlib.suppress(ValueError):  # the machine's own limit is lower
        resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY_LIMIT, hard_limit))
    try:
        with contextlib.redirect_stdout(sys.stderr):
            answer = {"copies": _copies(hipify, json.load(sys.stdin))}
    except Exception as error:
        error.__traceback__ = error.__context__ = None  # its frames hold the memory
        answer = {"failure": _failure(hipify, error)}
    print(json.dumps(answer))


if __name__ == "__main__":
    main(sys.argv[1])
