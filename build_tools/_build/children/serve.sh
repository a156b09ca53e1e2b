#!/bin/sh
# `serve.sh SCCACHE FOLDER`: runs sccache's server until it ends or standard input closes, which it
# does however the build ends. Then stops the compilers that it started and removes its socket.
trap 'command -p rm -rf "$2"; exit' TERM
("$1" </dev/null; kill 0) &
read -r _
kill 0
