"""Makes a recipe that `kernel-wheels develop` has built importable. A .pth file imports this."""

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder


class _Finder:
    """Asked last. It finds new modules of a checkout, and ours in a package of another wheel."""

    def __init__(self, site: str) -> None:
        self._site = site

    def find_spec(self, name: str, *_: object, **__: object) -> ModuleSpec | None:
        package = name.rpartition(".")[0]
        folder = os.path.join(self._site, *package.split("."))
        if not package or not os.path.isdir(folder):
            return None
        links = (e for e in os.scandir(folder) if e.is_symlink() and e.name.endswith(".py"))
        originals = sorted({os.path.dirname(os.readlink(link)) for link in links})
        return PathFinder.find_spec(name, [folder, *originals])


def install(site: str) -> None:
    """In a virtual environment, Python may read a .pth file twice."""
    if site not in sys.path:
        sys.path.append(site)
    if not any(isinstance(finder, _Finder) for finder in sys.meta_path):
        sys.meta_path.append(_Finder(site))
