"""The log that `-v` shows: every command that is run, and every decision with its reason."""

import logging

from build_tools._util.redact import redact


def _hide_credentials(record: logging.LogRecord) -> bool:
    """A filter of the logger, so that it also protects the handlers that API users add."""
    record.msg, record.args = redact(record.getMessage()), None
    return True


log = logging.getLogger("build_tools")
log.addFilter(_hide_credentials)
