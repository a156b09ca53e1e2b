"""Keeps credentials out of everything that is printed or stored."""

import re

_SECRETS = (
    (re.compile(r"(?i)\b([a-z][a-z0-9+.-]{0,30}://)[^\s/]+@"), r"\1***@"),
    (re.compile(r"(?i)(\bhttps?://[^\s?'\"]+\?)[^\s'\"]+"), r"\1***"),
    (re.compile(r"(?i)(\bhttps?://[^\s/]+/t/)[^\s/]+"), r"\1***"),  # conda's token segment
)


def redact(text: str) -> str:
    for pattern, replacement in _SECRETS:
        text = pattern.sub(replacement, text)
    return text


def without_credentials(url: str) -> str:
    """SSH's user name stays, since it is no secret and is needed."""
    if re.match(r"(?i)https?://", url):
        return re.sub(r"(?<=://)[^/]*@|\?.*", "", url)
    return re.sub(r"(://[^/:@]*):[^/]*@", r"\1@", url)
