"""Checks for single recipe values. Each returns the canonical form or raises `ValueError`."""

import keyword
import posixpath
import re
from collections.abc import Callable

from packaging.version import InvalidVersion, Version

from build_tools._util import InputError, suggest
from build_tools._util.credentials import checked_url

Check = Callable[[str], str]

OLDEST_TORCH = "2.10"
RELOCATABLE = frozenset(("-rdc=true", "--relocatable-device-code=true"))

# nvcc hands its arguments to a shell, and CMake reads `;`, `[` and `$<` as its own syntax.
_NOT_PASSABLE = re.compile(r"""[;$`"'\\\[\]<>|&()#*?{}\x00-\x1f]""")


def option(name: str, value: str, check: Check) -> str:
    """Checks the value of a command-line option, and raises an `InputError` that names it."""
    try:
        return check(value.strip())
    except ValueError as error:
        raise InputError(f"{name}: {error}") from error


def unpassable_character(text: str) -> str | None:
    match = _NOT_PASSABLE.search(text)
    return match[0] if match else None


def one_of(*choices: str) -> Check:
    def check(value: str) -> str:
        if value.lower() not in choices:
            raise ValueError(f"{value!r} is not known. {suggest(value, choices)}")
        return value.lower()

    vars(check)["json_schema"] = {"enum": list(choices)}
    return check


def shaped(pattern: str, wanted: str, canonical: Check = str) -> Check:
    def check(value: str) -> str:
        if not re.fullmatch(pattern, value, re.ASCII):
            raise ValueError(f"{value!r} is not {wanted}")
        return canonical(value)

    vars(check)["json_schema"] = {"pattern": f"^({pattern})$"}
    return check


project_name = shaped(r"[A-Za-z0-9]([\w.-]*[A-Za-z0-9])?", "a valid package name")
identifier = shaped(r"[A-Za-z_]\w*", "an identifier")
feature_name = shaped(r"[A-Za-z0-9][\w-]*", "a feature name: use letters, digits, - and _")
library_name = shaped(r"\w[\w.+-]*", "a library name such as 'cublas'")
major_version = shaped(r"\d{1,2}", "a major version such as '13'")
lower_case_word = shaped(r"[a-z]+", "a word of lower-case letters")
result_number = shaped(r"\d{1,3}", "the position of a result, counted from 0")
conda_spec = shaped(r"\w[\w.*=<>!,| -]*", "a conda package such as 'libcublas-dev 13.*'")
sha256 = shaped(
    r"([sS][hH][aA]256[:=])?[0-9a-fA-F]{64}",
    "a SHA-256 of 64 hex digits",
    lambda v: v[-64:].lower(),
)
commit = shaped(
    r"[0-9a-fA-F]{40}", "a commit id of 40 hex digits; `git rev-parse REV` prints it", str.lower
)


def git_url(value: str) -> str:
    """No message quotes the value, which may have a password."""
    if value.startswith("-") or re.search(r"[\x00-\x1f]", value):
        raise ValueError(
            "it is not a repository's URL or path: it has a control character or a leading `-`"
        )
    if re.match(r"[^/@:]+:(?!//).*@", value):
        raise ValueError("a URL with a password must start with its scheme, such as https://")
    return checked_url(value)


def archive_url(value: str) -> str:
    if "://" in git_url(value) and not value.lower().startswith(("https://", "http://")):
        raise ValueError("it must start with https:// or http://, or be a path")
    return checked_url(value)


def source_name(value: str) -> str:
    """It also names folders in `kernels/NAME/` and `patches/NAME/`."""
    if value.lower() in ("binding", "python", "retired", "smoke", "upstream"):
        raise ValueError(
            f"{value!r} has another meaning in a recipe's folders; choose another name"
        )
    return shaped(r"[A-Za-z0-9][\w-]{0,63}", "a source's name: use letters, digits, - and _")(value)


def source_place(value: str) -> str:
    path = tree_path(value)
    if path == "." or unpassable_character(path) or re.fullmatch(r"@[^/]*|@binding/.*", path):
        raise ValueError(f"{value!r} is not a folder inside a source, such as 'csrc/cutlass'")
    return path


def version(value: str) -> str:
    try:
        return str(Version(value))
    except InvalidVersion:
        raise ValueError(f"{value!r} is not a version such as '1.2.0'") from None


def minor_version(value: str) -> str:
    shaped(r"\d{1,2}\.\d{1,2}(\.0)?", "a version of the form X.Y")(value)
    return ".".join(str(int(part)) for part in value.split(".")[:2])


def torch_version(value: str) -> str:
    """X.Y, or X.Y.Z for a later release of it."""
    release, patch = value.removeprefix(">="), ""
    if match := re.fullmatch(r"(\d+\.\d+)(\.[1-9]\d?)", release, re.ASCII):
        release, patch = match.groups()
    minor = minor_version(release)
    if Version(minor) < Version(OLDEST_TORCH):
        raise ValueError(f'{value} is older than the oldest supported torch, "{OLDEST_TORCH}"')
    return minor + patch


def requirement(value: str) -> str:
    from packaging.requirements import Requirement

    parsed = Requirement(value)  # its error is a ValueError
    if parsed.url:
        raise ValueError(f"{parsed.name}: a wheel's dependency cannot be a URL; give a version")
    return str(parsed)


def license_expression(value: str) -> str:
    from packaging.licenses import canonicalize_license_expression

    return canonicalize_license_expression(value)  # its error is a ValueError


def one_line(value: str) -> str:
    return " ".join(value.split())


def module_name(value: str) -> str:
    parts = value.split(".")
    if not value.isascii() or not all(p.isidentifier() and not keyword.iskeyword(p) for p in parts):
        raise ValueError(f"{value!r} is not a module name such as 'demo._C'")
    return value


def tree_path(value: str) -> str:
    path = posixpath.normpath(value.replace("\\", "/"))
    if path.startswith("/") or path.split("/")[0] == "..":
        raise ValueError(f"{value!r} leaves the fork; give a path relative to the fork's root")
    return path


def static_library(value: str) -> str:
    if not value.endswith((".a", ".o")) or unpassable_character(value.replace("\\", "/")):
        raise ValueError(f"{value!r} is not the plain path of a .a or .o file")
    return tree_path(value)


def wheel_path(value: str) -> str:
    path = posixpath.normpath(value.replace("\\", "/"))
    top = path.split("/")[0]
    if top in ("", "..") or top.endswith((".dist-info", ".data")):
        raise ValueError(f"{value!r} is not a place for a wheel's files, such as 'demo/include'")
    return path


def define(value: str) -> str:
    name, equals, text = value.removeprefix("-D").partition("=")
    shaped(r"[A-Za-z_]\w*(\([\w, .]*\))?", "a macro name")(name)
    if re.search(r"[\x00\n\r]|\\\s*$", text):
        raise ValueError(f"the value of {name} must be one line and not end in a backslash")
    return name + equals + text


def flag(value: str) -> str:
    if character := unpassable_character(value):
        raise ValueError(
            f"{value!r} contains {character!r}, which a shell or CMake would change. "
            "If it defines a macro, put it in `defines`."
        )
    if value.startswith("-I"):
        raise ValueError(f"{value!r} names an include folder; list it in `include`")
    if re.search(r"\s", value):
        raise ValueError(f"{value!r} has a space; write each word as an item: {value.split()}")
    return value


def device_flag(arch_options: str, relocatable: str, advice: str) -> Check:
    """Both are patterns for a device compiler's flags that a recipe must not have."""

    def check(value: str) -> str:
        if re.match(rf"({arch_options})\b", value):
            raise ValueError(f"{value!r} selects archs; list them in `archs` instead")
        if re.fullmatch(relocatable, value):
            raise ValueError(f"{value!r} is not supported: {advice}")
        return flag(value)

    return check


cuda_flag = device_flag(
    "-(gencode|arch|code|-generate-code|-gpu-architecture|-gpu-code)",
    "-dc|--device-c|-dlink|--device-link|-dlto|-rdc|--relocatable-device-code",
    'write "-rdc=true" for relocatable device code, and the build links it, without LTO',
)


def op_project(value: str) -> str:
    if character := unpassable_character(value.replace("\\", "/")):
        raise ValueError(f"{value!r} contains {character!r}, which CMake cannot use in a path")
    return tree_path(value)
