"""Checks a wheel that another machine built against what this build would make.

This finds damage and mix-ups. It cannot show that the code was compiled from these sources.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from build_tools._audit.audit import audit_contents
from build_tools._audit.claims import check_file_name
from build_tools._audit.report import AuditReport
from build_tools._build.layout import module_folder
from build_tools._commands.plan.plan import Planned
from build_tools._patches.apply import PatchResult
from build_tools._plan.model import Plan
from build_tools._selftest.record import (
    MODULE_RECORD_FILE,
    PythonObject,
    Record,
    parse_record,
    qualified_schemas,
)
from build_tools._util import InputError, listing
from build_tools._wheel.archive import open_wheel
from build_tools._wheel.contents import Contents, read_contents
from build_tools._wheel.finished import Finished
from build_tools._wheel.inputs import INPUTS_FILE, inputs_archive

# The keys that a record copies from its plan.
_PLANNED = (
    *("version", "backend", "abi", "source", "sources", "nested", "generated"),
    *("cuda", "policy", "features", "archs", "units"),
)


class RefusedError(Exception):
    """The message says why the wheel is not used."""


def checked_arrival(
    wheel: Path, log: Path, warnings: Iterable[str], planned: Planned, packages: Mapping[str, str]
) -> tuple[Finished, AuditReport]:
    plan = planned.plan
    try:
        contents = read_contents(wheel, with_sha256=True, keep=INPUTS_FILE)
        if (record := contents.record) is None:
            raise RefusedError("kernel-wheels did not build that wheel")
        if differing := list(_differences(contents, record, planned, packages)):
            raise RefusedError(f"that wheel differs from this build in its {listing(differing)}")
        report = audit_contents(contents)
        if errors := [*check_file_name(contents), *report.errors]:
            raise RefusedError(f"that wheel fails its audit: {errors[0].message}")
        objects = tuple(_python_objects(wheel, record, plan))
    except (InputError, KeyError) as error:  # zipfile's, for a file that the wheel lacks
        raise RefusedError(str(error)) from error
    schemas, patches = tuple(sorted(qualified_schemas(record))), tuple(_patches(record, plan))
    notes = tuple(map(str, warnings))
    return Finished(wheel, log, schemas, patches, notes, contents.sha256, objects), report


def _differences(
    contents: Contents, record: Record, planned: Planned, packages: Mapping[str, str]
) -> Iterator[str]:
    plan, recipe = planned.plan, planned.plan.recipe
    choices, recorded = plan.as_json(), dict(record)
    yield from (key for key in _PLANNED if recorded[key] != choices[key])
    carried = inputs_archive(plan, planned.series) if recipe.wheel.carry_inputs else None
    pairs = {
        "name": (record["wheel"], recipe.wheel.name),
        "modules": (tuple(record["modules"]), plan.modules),
        "platform": (contents.path.name.endswith(f"_{plan.platform}.whl"), True),
        "toolchain": (record["toolchain"]["packages"], packages),
        "patches": ([p["sha256"] for p in record["patches"]], [p.sha256 for p in plan.patches]),
        "recipe": (contents.info(INPUTS_FILE), carried),
    }
    yield from (name for name, (found, wanted) in pairs.items() if found != wanted)


def _patches(record: Record, plan: Plan) -> Iterator[PatchResult]:
    """Only a build finds out whether a patch has an effect."""
    for own, recorded in zip(plan.patches, record["patches"], strict=True):
        yield replace(own, status=cast(Any, recorded["status"]), detail=recorded["detail"])


def _python_objects(wheel: Path, first: Record, plan: Plan) -> Iterator[PythonObject]:
    records = [first]
    for module in plan.modules[1:]:
        with open_wheel(wheel) as archive:
            path = f"{module_folder(plan.recipe, module)}/{MODULE_RECORD_FILE}"
            records.append(parse_record(archive.read(path)))
    for record in records:
        for item in record["python_objects"]:
            yield item | {"name": f"{record['module']}.{item['name']}"}
