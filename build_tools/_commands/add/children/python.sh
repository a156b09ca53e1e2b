#!/bin/sh
# `python` for a fork's build scripts: the one that can import the stub modules.
exec "$KERNEL_WHEELS_PYTHON" "$@"
