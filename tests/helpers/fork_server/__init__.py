"""A `python` command whose processes start with torch already imported.

Importing torch takes seconds, and the tests start over a hundred processes that need it. So one
server imports it, and each process is a fork of that server. Its files, environment, crashes
and exit status are its own. A program that ends normally skips the interpreter's shutdown, so a
test of import order or of shutdown needs a real interpreter.
"""

import atexit
import functools
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

_HERE = Path(__file__).parent


def python_with_torch():
    return _start("torch")


def python_with_torch_compile():
    # The self-test sets these for its workers, but torch reads them on import.
    return _start(
        "torch._inductor.compile_fx",
        "torch._dynamo.backends.debugging",
        TORCHINDUCTOR_AUTOGRAD_CACHE="0",
        TORCHINDUCTOR_FX_GRAPH_CACHE="0",
        TORCHINDUCTOR_COMPILE_THREADS="1",
    )


@functools.cache
def _start(*modules, **variables):
    """The command's path. It takes `-c CODE`, `-m MODULE` or a script, and no other option."""
    folder = Path(tempfile.mkdtemp(prefix="fork-server-", dir="/tmp"))  # a socket's path is short
    atexit.register(shutil.rmtree, folder)
    server = subprocess.Popen(
        [sys.executable, _HERE / "server.py", folder / "socket", *modules],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | variables,
    )
    atexit.register(server.communicate)  # closes its input, which stops it
    assert server.stdout.readline() == b"ready\n"
    client = shlex.join(map(str, [sys.executable, "-IS", _HERE / "client.py", folder / "socket"]))
    command = folder / "python"
    command.write_text(f'#!/bin/sh\nexec {client} "$@"\n')
    command.chmod(0o755)
    return command
