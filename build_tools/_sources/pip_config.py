"""pip's index settings, read as pip reads them. pip itself may not be installed."""

import configparser
import os
import sys
import urllib.request
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from build_tools._util import InputError, log
from build_tools._util.credentials import checked_proxy, checked_url
from build_tools._util.text import read_user_text


@dataclass(frozen=True)
class IndexSettings:
    index_url: str | None
    extra_index_urls: tuple[str, ...]
    find_links: tuple[str, ...]
    trusted_hosts: tuple[str, ...]
    no_index: bool
    cert: str | None
    client_cert: str | None
    proxies: Mapping[str, str]  # URLs for `http`, `https` or `all`; `no` lists direct hosts
    retries: int
    timeout: float


def read_index_settings() -> IndexSettings:
    options = _options()
    timeout = options.get("timeout") or options.get("default-timeout") or "60"
    try:
        seconds = float(timeout)
    except ValueError:
        raise InputError(f"pip's timeout setting, {timeout!r}, is not a number") from None
    retries = options.get("retries", "5").strip()
    if not retries.isdecimal():
        raise InputError(f"pip's retries setting, {retries!r}, is not a whole number")

    def urls(name: str) -> tuple[str, ...]:
        given = options.get(name, "").split()
        return tuple(_checked(f"pip's {name}", url, checked_url) for url in given)

    index_url = options.get("index-url")
    return IndexSettings(
        index_url=index_url and _checked("pip's index-url", index_url.strip(), checked_url),
        extra_index_urls=urls("extra-index-url"),
        find_links=urls("find-links"),
        trusted_hosts=tuple(options.get("trusted-host", "").split()),
        no_index=options.get("no-index", "").lower() in ("1", "true", "yes", "on"),
        cert=options.get("cert") or os.environ.get("REQUESTS_CA_BUNDLE"),
        client_cert=options.get("client-cert"),
        proxies=_proxies(options.get("proxy")),
        retries=int(retries),
        timeout=seconds,
    )


def _proxies(chosen: str | None) -> dict[str, str]:
    if chosen:
        return {"all": _checked("pip's proxy", chosen, checked_proxy)}
    return {
        scheme: url if scheme == "no" else _checked(f"{scheme}_proxy", url, checked_proxy)
        for scheme, url in urllib.request.getproxies_environment().items()
        if scheme in ("http", "https", "all", "no")
    }


def _checked(setting: str, url: str, check: Callable[[str], str]) -> str:
    try:
        return check(url)
    except ValueError as error:
        raise InputError(f"{setting}: {error}") from None


def _options() -> dict[str, str]:
    parser = configparser.RawConfigParser()
    for path in _config_files():
        if path.is_file():
            log.debug("reading pip's index settings from %s", path)
            try:
                parser.read_string(read_user_text(path, limit_mib=1), str(path))
            except configparser.Error as error:
                # The error's own text quotes the line, which may have a password.
                line = getattr(error, "lineno", None) or getattr(error, "errors", [["?"]])[0][0]
                raise InputError(
                    f"pip's configuration is not valid: {path}, line {line}. Each setting is "
                    "`name = value`, given once, below a section such as [global]."
                ) from None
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
