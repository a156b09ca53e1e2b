"""pip's index settings, read as pip reads them. pip itself may not be installed."""

import configparser
import os
import sys
from dataclasses import dataclass
from pathlib import Path

from build_tools._errors import InputError
from build_tools._text import read_user_text


@dataclass(frozen=True)
class IndexSettings:
    index_url: str | None
    extra_index_urls: tuple[str, ...]
    find_links: tuple[str, ...]
    trusted_hosts: tuple[str, ...]
    no_index: bool
    cert: str | None
    client_cert: str | None
    proxy: str | None
    timeout: float


def read_index_settings() -> IndexSettings:
    options = _options()
    timeout = options.get("timeout") or options.get("default-timeout") or "60"
    try:
        seconds = float(timeout)
    except ValueError:
        raise InputError(f"pip's timeout setting, {timeout!r}, is not a number") from None
    return IndexSettings(
        index_url=options.get("index-url"),
        extra_index_urls=tuple(options.get("extra-index-url", "").split()),
        find_links=tuple(options.get("find-links", "").split()),
        trusted_hosts=tuple(options.get("trusted-host", "").split()),
        no_index=options.get("no-index", "").lower() in ("1", "true", "yes", "on"),
        cert=options.get("cert") or os.environ.get("REQUESTS_CA_BUNDLE"),
        client_cert=options.get("client-cert"),
        proxy=options.get("proxy"),
        timeout=seconds,
    )


def _options() -> dict[str, str]:
    parser = configparser.RawConfigParser()
    for path in _config_files():
        if path.is_file():
            try:
                parser.read_string(read_user_text(path, limit_mib=1), str(path))
            except configparser.Error as error:
                raise InputError(f"pip's configuration is not valid: {error}") from error
    pairs = [
        pair
        for section in ("global", "install", "download")
        if parser.has_section(section)
        for pair in parser.items(section)
    ]
    pairs += [(name[4:], value) for name, value in os.environ.items() if name.startswith("PIP_")]
    return {name.lower().replace("_", "-"): value for name, value in pairs if value}


def _config_files() -> list[Path]:
    """From the lowest priority to the highest."""
    chosen = os.environ.get("PIP_CONFIG_FILE")
    if chosen == os.devnull:
        return []
    shared = (os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(os.pathsep)
    files = [*(Path(folder, "pip/pip.conf") for folder in shared), Path("/etc/pip.conf")]
    if not (chosen and Path(chosen).exists()):
        personal = os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config"
        files += [Path.home() / ".pip/pip.conf", Path(personal, "pip/pip.conf")]
    return [*files, Path(sys.prefix, "pip.conf"), *([Path(chosen)] if chosen else [])]
