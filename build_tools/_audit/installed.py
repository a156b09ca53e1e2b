"""Where a wheel's files are after installation, in an imaginary Python environment."""

import posixpath
import re

PREFIX = "/environment"
SITE = f"{PREFIX}/lib/python3/site-packages"
SCRIPTS = f"{PREFIX}/bin"
SCHEMES = {
    "purelib": SITE,
    "platlib": SITE,
    "data": PREFIX,
    "scripts": SCRIPTS,
    "headers": f"{PREFIX}/include",
}

_PYTHON_FOLDER = re.compile(rf"^{PREFIX}/lib(64)?/python3[.\dt]*(?=/|$)")


def installed_path(member: str) -> str:
    top, _, rest = member.partition("/")
    scheme, _, inside = rest.partition("/")
    if top.endswith(".data") and scheme in SCHEMES:
        return normalized(f"{SCHEMES[scheme]}/{inside}")
    return normalized(f"{SITE}/{member}")


def normalized(path: str) -> str:
    return _PYTHON_FOLDER.sub(f"{PREFIX}/lib/python3", posixpath.normpath(path))


def parents(path: str) -> list[str]:
    parts = path.split("/")
    return ["/".join(parts[:count]) for count in range(2, len(parts))]
