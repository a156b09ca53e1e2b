"""Starts the self-test, or one of its workers, without importing the wheel's own packages.

They may fail to load on this machine, and the self-test must be able to report that.
"""

import importlib
import importlib.util
import sys
from pathlib import Path

_PACKAGE = "_kernel_wheels_selftest"


def _main() -> int:
    folder = Path(__file__).resolve().parent
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != folder]
    spec = importlib.util.spec_from_file_location(_PACKAGE, folder / "__init__.py")
    assert spec
    sys.modules[_PACKAGE] = importlib.util.module_from_spec(spec)
    role = "worker" if sys.argv[1:] == ["--worker"] else "command"
    status: int = importlib.import_module(f"{_PACKAGE}.{role}").main()
    return status


if __name__ == "__main__":
    sys.exit(_main())
