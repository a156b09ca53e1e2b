"""The comments of a recipe that `add` writes."""

from build_tools._commands.add.fork_build import ForkBuild
from build_tools._commands.add.options import AddOptions
from build_tools._commands.add.verdict import Verdict
from build_tools._recipe.model import Recipe
from build_tools._util import first_lines, listing

_SHOWN_OBSTACLES = 5


def recipe_comments(
    recipe: Recipe, build: ForkBuild, verdict: Verdict, choices: AddOptions
) -> dict[str, str]:
    given = f", with {listing(list(choices.env), 20)} set" if choices.env else ""
    comments = {
        "format": f"Written by `kernel-wheels add` from the fork's {build.origin}{given}. "
        "You can edit it.",
        "wheel.version_scheme": "`bump` gives each new pin a new version.",
        "library.assume_writes": "Stops torch.compile from dropping calls that return nothing. "
        "`[operators]` can say exactly which arguments each one writes.",
        "library.device_code": "The fork compiles no kernel ahead of time.",
        "library.hipify": "The sources are CUDA. As torch does, the build hipifies a copy of them.",
        "sources": "The fork's CMake files download this.",
        "files": "The fork's build copies these into its wheel.",
        "toolchain.packages": "The fork includes headers of these packages.",
    }
    uses = {o.api: o for o in reversed(verdict.obstacles)}
    first_uses = first_lines(list(uses.values())[::-1], _SHOWN_OBSTACLES)
    comments["library"] = "\n".join([verdict.reason, *first_uses])
    if recipe.library.abi == "libtorch":
        comments["wheel.torch"] = "The wheel runs only on this torch version."
    for index, units in enumerate(recipe.units):
        comments[f"units[{index}].archs"] = "A build for other GPUs skips these; a call raises."
        comments[f"units[{index}].exclude"] = "" if units.archs else "This group skips these files."
    return comments
