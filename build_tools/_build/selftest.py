"""The self-test's files in a wheel, and the recipe's fakes."""

import ast
from collections.abc import Sequence

from build_tools._build.layout import module_folder
from build_tools._plan.model import Plan
from build_tools._selftest.installed import CASES, SELFTEST
from build_tools._selftest.record import RECORD_FILE, Operator
from build_tools._sources.sync import Entry
from build_tools._util import InputError, listing, suggest
from build_tools._util.tool_files import tool_files, tool_folder


def selftest_entries(plan: Plan) -> dict[str, Entry]:
    """By path in the wheel."""
    folder, sources = module_folder(plan.recipe), plan.sources
    entries: dict[str, Entry] = {
        **tool_folder("_selftest", f"{folder}/{SELFTEST}"),
        **{f"{folder}/{CASES}/{path}": file for path, file in sources.smoke_files.items()},
    }
    template = tool_files()["_build/selftest_entry.py.in"].decode()
    for package in _packages_without_selftest(plan):
        place = "**" if folder.startswith(f"{package}/") else f"../{folder}"
        text = template.replace("@RECORDS@", f"{place}/{RECORD_FILE}").replace(
            "@ENTRY@", f"{package}.{SELFTEST}"
        )
        entries[f"{package}/{SELFTEST}.py"] = text.encode()
    return entries


def selftest_modules(plan: Plan) -> list[str]:
    """What `python -m` can be given, the shortest first."""
    return [
        f"{name}.{SELFTEST}"
        for name in (*_packages_without_selftest(plan), plan.recipe.library.module)
    ]


def _packages_without_selftest(plan: Plan) -> list[str]:
    """The wheel's own top-level packages that have no `selftest` already."""
    files = {*plan.python_files, *plan.sources.python.readable}
    tops = (path.partition("/")[0] for path in files if path.partition("/")[2] == "__init__.py")
    taken = {"/".join(path.removesuffix(".py").split("/")[:2]) for path in files}
    return sorted(top for top in tops if top.isidentifier() and f"{top}/{SELFTEST}" not in taken)


def fake_name(operator: Operator) -> str:
    """In `fakes.py`, an underscore stands for the dot after a submodule."""
    return operator["name"].replace(".", "_")


def fake_names(plan: Plan) -> set[str]:
    """The public names that `fakes.py` binds, read without running it."""
    names = set()
    for statement in ast.parse(plan.sources.fakes or b"").body:
        if isinstance(statement, ast.FunctionDef):
            names.add(statement.name)
        elif isinstance(statement, ast.Assign):
            names |= {target.id for target in statement.targets if isinstance(target, ast.Name)}
    return names


def require_usable_fakes(plan: Plan, composite_operators: frozenset[str]) -> None:
    """torch would refuse them when the wheel is imported."""
    if unusable := sorted(fake_names(plan) & composite_operators):
        raise InputError(
            f"{plan.recipe.folder / 'fakes.py'}: torch accepts no fake for {listing(unusable)}, "
            "whose kernel the fork registers without a dispatch key. Remove it, or add a patch "
            "that registers the kernel for a device, as in m.impl(NAME, torch::kCUDA, &function)."
        )


def fake_warnings(plan: Plan, operators: Sequence[Operator]) -> list[str]:
    known = list(dict.fromkeys(map(fake_name, operators)))
    faked = fake_names(plan)
    returning = (fake_name(op) for op in operators if not op["schema"].endswith("()"))
    missing = [name for name in dict.fromkeys(returning) if name not in faked]
    if not missing or plan.sources.fakes is None:
        return []
    unused = sorted(name for name in faked if name not in known and not name.startswith("_"))
    typos = [f" It defines {name}. {suggest(name, missing)}" for name in unused[:1]]
    return [
        f"the recipe's fakes lack {listing(missing)}, so torch.compile cannot trace it."
        + "".join(typos)
    ]
