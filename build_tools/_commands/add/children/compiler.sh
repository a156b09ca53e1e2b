#!/bin/sh
# A compiler for a fork's build scripts. See compiler.py.
exec "$KERNEL_WHEELS_PYTHON" -IS "$KERNEL_WHEELS_CHILDREN/compiler.py" "$0" "$@"
