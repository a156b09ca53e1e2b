"""Host code only."""

from build_tools._backends.protocol import Backend

BACKEND = Backend()
