"""Keeps credentials out of everything that is printed or stored.

Programs disagree on where an odd password ends, and then print its pieces as a host or a port. So
each URL from a user goes through `checked_url` before another program sees it.
"""

import re
from urllib.parse import quote

_SCHEME = r"[a-zA-Z][a-zA-Z0-9+.-]{0,30}://"
_URL = re.compile(rf"({_SCHEME})([^/?#]*)(.*)", re.DOTALL)
_HOST = r"(?:[\w-]+(?:\.[\w-]+)+|localhost|\[[0-9a-fA-F:.]+\])"
# A URL runs to the next space. One that has a password may have spaces before its last `@`.
_URL_IN_TEXT = re.compile(
    rf"({_SCHEME})((?:[^\s/:\[]{{0,500}}:(?!\d*(?:[/\s'\"]|$))(?:(?!://).){{0,500}}@)?\S*)"
)
_TOKENS = (
    re.compile(r"(?i)(\bhttps?://[^\s?'\"]+\?)[^\s'\"]+"),
    re.compile(r"(?i)(\bhttps?://[^\s'\"]*?/t/)[^\s/]+"),  # conda's token segment
)
_ADVICE = (
    "In a password or token, write / as %2F, ? as %3F, # as %23 and a space as %20. "
    "In a path, write @ as %40."
)


def checked_url(url: str) -> str:
    """The URL with its credentials percent-encoded. A `ValueError` from here quotes none of it."""
    match = _URL.fullmatch(url)
    if not match or match[1].lower() == "file://":
        return url
    scheme, authority, rest = match.groups()
    credentials, at, host = authority.rpartition("@")
    if _is_ambiguous(authority, rest) or not re.fullmatch(r"(\[.*\]|[^:]*)(:\d*)?", host):
        raise ValueError(f"it is not clear where the URL's host begins and ends. {_ADVICE}")
    escaped = re.sub(r"%(?![0-9a-fA-F]{2})", "%25", credentials)
    return scheme + quote(escaped, safe="%:!$*+,;&", errors="surrogateescape") + at + host + rest


def checked_proxy(url: str) -> str:
    """A proxy may be given without a scheme."""
    return checked_url(url if re.match(_SCHEME, url) else f"http://{url}")


def redact(text: str) -> str:
    if "://" not in text:
        return text
    text = _URL_IN_TEXT.sub(_hide_login, text)
    for pattern in _TOKENS:
        text = pattern.sub(r"\1***", text)
    return text


def without_credentials(url: str) -> str:
    """Takes a checked URL. An SSH user name stays, since it is needed and is not secret."""
    if re.match(r"(?i)https?://", url):
        return re.sub(r"(?<=://)[^/?]*@|\?.*", "", url)
    return re.sub(r"(://[^/:@]*):[^/]*@", r"\1@", url)


def _is_ambiguous(authority: str, rest: str) -> bool:
    """Whether an `@` after the host could be the end of a password instead."""
    if "@" not in rest:
        return False
    if re.fullmatch(_HOST, authority):
        return False
    looks_like_host = re.match(rf"{_HOST}|[\w-]+:\d", rest.rpartition("@")[2])
    return bool(looks_like_host) or not re.fullmatch(rf"{_HOST}:\d+|[\w-]+", authority)


def _hide_login(match: re.Match[str]) -> str:
    parts = _URL.fullmatch(match[0])
    assert parts
    scheme, authority, rest = parts.groups()
    if scheme.lower() != "file://" and _is_ambiguous(authority, rest):
        return f"{scheme}***@{rest.rpartition('@')[2]}"
    credentials, at, host = authority.rpartition("@")
    is_public = not at or ("ssh" in scheme.lower() and ":" not in credentials)
    # A list of URLs may have no spaces in it.
    rest = re.sub(rf"({_SCHEME})[^/]*@", r"\1***@", rest)
    return scheme + (authority if is_public else f"***@{host}") + rest
