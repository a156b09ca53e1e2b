"""Names the ROCm library that a compiler's or the linker's error is about."""

import json
import re
from pathlib import Path

from build_tools._recipe.model import Recipe

# `folders` hold its headers, and are also the names of its shared libraries.
LIBRARIES = json.loads(Path(__file__).with_name("libraries.json").read_bytes())
_MISSING = re.compile(
    r"'([^'\s]+)' file not found|cannot find -l([\w-]+)|(\S+): No such file or directory"
    r"|undefined template '(thrust)::"  # bridge/fallback only declares it
    # torch's own headers include some libraries' headers, and forks rely on that.
    r"|(?:unknown type name|undeclared identifier|error:|^) ?"
    r"'((?:hip|roc)[a-z]+|(?:HIP|ROC)[A-Z]+)\w+'"
)
_OF_CUDA = re.compile(r"(cuda|cublas|device_|cooperative_groups|mma)\w*\.h|(cub|cuda)/.*")


def advice_for(error: str, recipe: Recipe) -> str | None:
    if not (found := _MISSING.search(error)):
        return None
    missing = next(filter(None, found.groups()))
    if _OF_CUDA.fullmatch(missing):
        if not recipe.uses_hipify:
            return (
                f"{missing} is a CUDA header. To compile CUDA sources, set library.hipify = true."
            )
        return (
            f"{missing} is a CUDA header that hipify did not replace. Either it knows no HIP "
            "header for it, or the file that includes it is not hipified; see docs/hipify.md."
        )
    # Older sources name a header without its folder, and a library's name may end in 64.
    top = re.sub(r"(64)?([/.].*)?$", "", missing, count=1).lower()
    library = next((row for row in LIBRARIES if top in row["folders"]), None)
    if library is None:
        return None
    package = library["package"]
    on_rpm = f" ({package}el on RHEL and SLES)" if package.endswith("-dev") else ""
    return (
        f"This needs {library['name']}, a ROCm library that this toolchain lacks. Install ROCm "
        f"with AMD's package {package}{on_rpm}, set ROCM_PATH, and build with --toolchain auto "
        "and without --locked."
    )
