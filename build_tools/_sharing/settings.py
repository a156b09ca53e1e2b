"""Finds the store in sccache's variables and configuration file, by sccache's own rules."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal
from urllib.parse import parse_qs, urlsplit

from build_tools._util import log
from build_tools._util.credentials import checked_url

FOLDER = "kernel-wheels"  # in the store, beside sccache's own entries

# For each key of a table in the configuration file, its variable after `SCCACHE_`.
_S3 = {
    "bucket": "BUCKET",
    "region": "REGION",
    "endpoint": "ENDPOINT",
    **{key: f"S3_{key.upper()}" for key in ("use_ssl", "key_prefix", "no_credentials")},
    **{key: f"S3_{key.upper()}" for key in ("server_side_encryption", "enable_virtual_host_style")},
}
_REDIS = {
    "url": "REDIS",
    "ttl": "REDIS_TTL",
    **{key: f"REDIS_{key.upper()}" for key in ("endpoint", "cluster_endpoints", "db")},
    **{key: f"REDIS_{key.upper()}" for key in ("username", "password", "expiration", "key_prefix")},
}
_OF_OTHER_STORES = (
    *("MEMCACHED", "MEMCACHED_ENDPOINT", "GCS_BUCKET", "GHA_VERSION"),
    *("AZURE_BLOB_CONTAINER", "WEBDAV_ENDPOINT", "OSS_BUCKET"),
)


@dataclass(frozen=True)
class Location:
    kind: Literal["folder", "redis", "s3"]
    title: str  # for messages
    options: Mapping[str, str] = field(repr=False)  # as OpenDAL takes them, with any password
    is_read_only: bool = False


def find_location(environment: Mapping[str, str], offline: bool) -> Location | None:
    """None if there is no store, or only one that sccache alone can use.

    Raises `ValueError` for an address that cannot be used.
    """
    own = {k.removeprefix("SCCACHE_"): v for k, v in environment.items() if k[:8] == "SCCACHE_"}
    if not offline:
        tables = _tables_in_file(environment)
        if s3 := _table(_S3, own, "bucket") or tables.get("s3"):
            return _s3(s3, environment)
        redis = _table(_REDIS, own, "url", "endpoint", "cluster_endpoints") or tables.get("redis")
        if redis:
            return _redis(redis)
        others = own.keys() & _OF_OTHER_STORES or tables.keys() - {"disk"}
        if others or _is_on(own.get("GHA_ENABLED")):
            log.debug("only sccache uses the store, because it is not a folder, Redis or S3")
            return None
    if not (folder := own.get("DIR")):
        return None
    root = str(Path(folder, FOLDER).absolute())
    is_read_only = own.get("LOCAL_RW_MODE") == "READ_ONLY"
    return Location("folder", f"the store in {folder}", {"root": root}, is_read_only)


def _table(names: Mapping[str, str], own: Mapping[str, str], *addresses: str) -> dict[str, str]:
    """Variables count only if they give an address, and then replace the file's whole table."""
    table = {key: own[name] for key, name in names.items() if name in own}
    return table if table.keys() & addresses else {}


def _tables_in_file(environment: Mapping[str, str]) -> dict[str, dict[str, str]]:
    """sccache itself reports a file that is wrong."""
    folder = environment.get("XDG_CONFIG_HOME") or f"{environment.get('HOME')}/.config"
    path = Path(environment.get("SCCACHE_CONF", f"{folder}/sccache/config"))
    with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
        text = path.read_text()
        import tomlkit

        parsed: Any = json.loads(text) if path.suffix == ".json" else tomlkit.parse(text).unwrap()
        return {
            kind: {key: str(value) for key, value in table.items() if value is not None}
            for kind, table in parsed["cache"].items()
            if table
        }
    return {}


def _s3(table: Mapping[str, str], environment: Mapping[str, str]) -> Location:
    """OpenDAL finds the credentials, as it does for sccache."""
    options = {key: table[key] for key in ("bucket", "region") if key in table}
    options["root"] = _root(table)
    if endpoint := table.get("endpoint"):
        stated, _, place = endpoint.rpartition("://")
        chosen = "use_ssl" in table and ("https" if _is_on(table["use_ssl"]) else "http")
        options["endpoint"] = checked_url(f"{chosen or stated or 'http'}://{place}")
    if _is_on(table.get("server_side_encryption")):
        options["server_side_encryption"] = "AES256"
    if _is_on(table.get("enable_virtual_host_style")):
        options["enable_virtual_host_style"] = "true"
    if is_anonymous := _is_on(table.get("no_credentials")):
        options |= {"skip_signature": "true", "disable_config_load": "true"}
    if is_anonymous or _is_on(environment.get("AWS_EC2_METADATA_DISABLED")):
        options["disable_ec2_metadata"] = "true"
    return Location("s3", f"the bucket {table.get('bucket')}", options, is_anonymous)


def _redis(table: Mapping[str, str]) -> Location:
    keys = ("endpoint", "cluster_endpoints", "username", "password", "db")
    options = {key: table[key] for key in keys if key in table}
    if "url" in table:
        url = urlsplit(checked_url(table["url"]))
        options = {
            "endpoint": re.sub(r"(?<=://).*@|\?.*", "", url.geturl()),
            "username": url.username or "",
            "password": url.password or "",  # sccache does not decode it either
            "db": parse_qs(url.query).get("db", [""])[0],
        }
    if "endpoint" in options:
        options["endpoint"] = checked_url(options["endpoint"])
    if (seconds := table.get("expiration") or table.get("ttl", "0")) != "0":
        options["default_ttl"] = f"{seconds}s"
    given = {key: value for key, value in options.items() if value}
    return Location("redis", "the Redis store", {"db": "0", "root": _root(table), **given})


def _root(table: Mapping[str, str]) -> str:
    return "/".join(filter(None, (table.get("key_prefix", "").strip("/"), FOLDER)))


def _is_on(value: str | None) -> bool:
    return (value or "").lower() in ("true", "on", "1")
