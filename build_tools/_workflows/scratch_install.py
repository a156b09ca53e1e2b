"""Unpacks one of our wheels where nothing else will find it."""

import zipfile
import zlib
from pathlib import Path, PurePosixPath

from build_tools._errors import InputError
from build_tools._selftest.installed import RECORD_FILE, Installed

MAX_UNPACKED_BYTES = 8 << 30
MAX_MEMBERS = 200_000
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
    if not wheel.is_file():
        raise InputError(f"there is no wheel at {wheel}")
    try:
        with zipfile.ZipFile(wheel) as archive:
            _check_members(wheel, archive.infolist())
            records = [name for name in archive.namelist() if name.endswith(f"/{RECORD_FILE}")]
            if len(records) != 1:
                raise InputError(
                    f"{wheel} was not built by kernel-wheels: it has {len(records)} files named "
                    f"{RECORD_FILE}, not one. Only such wheels carry smoke cases."
                )
            archive.extractall(site)
        installed = Installed.at((site / records[0]).parent)
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError) as error:
        raise InputError(
            f"{wheel} is not a whole wheel: {error}. Fetch or build it again."
        ) from error
    _check_record(wheel, installed.record)
    return installed


def _check_members(wheel: Path, members: list[zipfile.ZipInfo]) -> None:
    if len(members) > MAX_MEMBERS or sum(m.file_size for m in members) > MAX_UNPACKED_BYTES:
        raise InputError(
            f"{wheel} unpacks to more than the limit of {MAX_UNPACKED_BYTES >> 30} GiB "
            f"or {MAX_MEMBERS:,} files"
        )
    for member in members:
        path = PurePosixPath(member.filename)
        if path.is_absolute() or ".." in path.parts:
            raise InputError(f"{wheel}: the member {member.filename!r} leaves the wheel")


def _check_record(wheel: Path, record: object) -> None:
    found = record.get("format") if isinstance(record, dict) else None
    if isinstance(found, int) and found > _RECORD_FORMAT:
        raise InputError(f"{wheel} was built by a newer kernel-wheels. Upgrade kernel-wheels.")
    if not isinstance(record, dict) or not record.keys() >= _RECORD_KEYS:
        raise InputError(f"{wheel}: its {RECORD_FILE} is damaged. Fetch or build it again.")
