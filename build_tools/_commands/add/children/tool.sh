#!/bin/sh
# A stub for the programs that a fork's build scripts run to inspect the machine or to download.
[ -f "$0.out" ] && exec cat "$0.out"
name=${0##*/}
case "$name: $* " in
  git:*" submodule "*) exit ;; # the copy already has its submodules
  git:*" rev-parse --short"*) [ -n "$KERNEL_WHEELS_COMMIT" ] && printf '%.7s\n' "$KERNEL_WHEELS_COMMIT" && exit ;;
  git:*" rev-parse HEAD "*) [ -n "$KERNEL_WHEELS_COMMIT" ] && echo "$KERNEL_WHEELS_COMMIT" && exit ;;
esac
echo "$name: not available while kernel-wheels reads the build (no network, no git history)" >&2
exit 1
