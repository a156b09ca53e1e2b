"""Unpacks one of our wheels where nothing else will find it."""

from pathlib import Path

from build_tools._selftest.installed import RECORD_FILE, Installed
from build_tools._util.errors import InputError
from build_tools._wheel.archive import open_wheel

_RECORD_FORMAT = 1
_RECORD_KEYS = {
    "wheel",
    "version",
    "module",
    "backend",
    "archs",
    "runs_on",
    "features",
    "operators",
}


def install(wheel: Path, site: Path) -> Installed:
    with open_wheel(wheel) as archive:
        records = [name for name in archive.namelist() if name.endswith(f"/{RECORD_FILE}")]
        if len(records) != 1:
            raise InputError(
                f"{wheel} was not built by kernel-wheels: it has {len(records)} files named "
                f"{RECORD_FILE}, not one. Only such wheels carry smoke cases."
            )
        archive.extractall(site)
        installed = Installed.at((site / records[0]).parent)
    _check_record(wheel, installed.record)
    return installed


def _check_record(wheel: Path, record: object) -> None:
    found = record.get("format") if isinstance(record, dict) else None
    if isinstance(found, int) and found > _RECORD_FORMAT:
        raise InputError(f"{wheel} was built by a newer kernel-wheels. Upgrade kernel-wheels.")
    if not isinstance(record, dict) or not record.keys() >= _RECORD_KEYS:
        raise InputError(f"{wheel}: its {RECORD_FILE} is damaged. Fetch or build it again.")
