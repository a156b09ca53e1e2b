"""Product names, such as H100 or MI300X, as people type them and as drivers print them."""

import re

from build_tools._backends.target import table

# Vendors, brands, boards and memory sizes: none of them changes the arch.
_IGNORED_WORD = re.compile(
    r"nvidia|geforce|tesla|amd|instinct|radeon|huawei|ascend|generation|laptop|gpu"
    r"|sxm\d?|pcie|nvl\d*|oam|hbm\de?|\d+gb?|server|workstation|edition"
)


def product_arch(name: str, backend: str) -> str | None:
    """The target that uses all of that product's instructions."""
    words = [w for w in re.split(r"[\s_-]+", name.lower()) if not _IGNORED_WORD.fullmatch(w)]
    joined = "".join(words)
    # AMD's "Radeon AI PRO R9700" and "Radeon PRO W7900" are known by their last word.
    joined = re.sub(r"^(ai)?pro", "", joined)
    patterns: dict[str, str] = table(backend)["products"]
    return next((arch for arch, text in patterns.items() if re.fullmatch(text, joined)), None)
