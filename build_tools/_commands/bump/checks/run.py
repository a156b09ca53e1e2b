"""Runs every check."""

from collections.abc import Collection

from build_tools._commands.bump.checks import apis, functions, includes, needs, operators, settings
from build_tools._commands.bump.checks.failure import FailedCheck, Fix
from build_tools._commands.bump.drift.pins import Pins
from build_tools._patches.rebase import RebasedSeries
from build_tools._util import log


def failed_checks(
    pins: Pins,
    series: RebasedSeries,
    forks_units: Collection[str] | None,
    notes: list[str],
    unverified: list[str],
) -> tuple[FailedCheck, ...]:
    """`forks_units` is what the fork's own build compiles at the new pin, if it was run.

    `unverified` gets the questions that only a build of the new pin can answer.
    """
    if not pins.old.whole.files:
        unverified.append("nothing is checked, because the old pin cannot be fetched; use --verify")
        return ()
    notes[:0] = operators.registration_warnings(pins)
    was_run = forks_units is not None
    dropped = filter(None, map(pins.patched.new_path, sorted(pins.old.compiled.all_units)))
    candidates = pins.new.own_units if forks_units is None else sorted({*forks_units, *dropped})
    candidates = [] if pins.is_header_only else candidates
    compiled, files = pins.new.compiled.sources, pins.new.whole.files
    uncompiled = [path for path in candidates if path not in compiled and path in files]
    found = [
        *operators.check_binding(pins, uncompiled),
        *operators.check_operators(pins, uncompiled, was_run, unverified),
        *includes.check_includes(pins, unverified),
        *includes.check_op_package_includes(pins),
        *includes.check_included_units(pins),
        *functions.check_functions(pins, uncompiled),
        *apis.check_apis(pins),
        *needs.check_libraries(pins),
        *needs.check_python_packages(pins),
    ]
    if not was_run and not pins.name:  # a recipe does not copy a further source's build
        found += [*settings.check_settings(pins), *needs.check_generated_files(pins, series, notes)]
    failures, offered = [], set[Fix]()
    for failure in found:
        log.debug("the check of %s fails: %s", failure.check, failure.message)
        if not failure.fixes or not offered.issuperset(failure.fixes):
            failures.append(failure)
        offered.update(failure.fixes)
    return tuple(failures)
