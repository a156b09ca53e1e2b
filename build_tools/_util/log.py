"""The log that `-v` shows: every command that is run, and every decision with its reason."""

import logging

log = logging.getLogger("build_tools")
