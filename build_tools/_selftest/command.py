"""`python -m PACKAGE.selftest`."""

import argparse
import json
import sys
from pathlib import Path

from .installed import Installed
from .junit import as_junit
from .record import RecordError
from .runner import run_smoke
from .settings import UsageError, add_smoke_options, smoke_options
from .table import as_table, printable


def main() -> int:
    folder = Path(__file__).parent.parent
    try:
        wheel = Installed.at(folder)
    except (RecordError, OSError) as error:
        _say(f"error: {folder}: {error}")
        return 2
    parser = argparse.ArgumentParser(
        prog=f"python -m {wheel.record['selftests'][0]}",
        description=f"Run the smoke cases of {wheel.record['wheel']} on this machine's devices.",
        epilog="Exit codes: 0 passed, 1 failed, 2 bad input, 3 not run.",
        allow_abbrev=False,
    )
    add_smoke_options(parser)
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    arguments = parser.parse_args()
    try:
        report = run_smoke(wheel, smoke_options(arguments), _say)
        text = json.dumps(report.as_json(), indent=2) if arguments.json else as_table(report)
        print(text.encode(sys.stdout.encoding, "backslashreplace").decode(sys.stdout.encoding))
        if arguments.junit:
            arguments.junit.parent.mkdir(parents=True, exist_ok=True)
            arguments.junit.write_bytes(as_junit(report))
    except (UsageError, OSError) as error:
        _say(f"error: {error}")
        return 2
    except KeyboardInterrupt:
        return 130
    return report.exit_code


def _say(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)
