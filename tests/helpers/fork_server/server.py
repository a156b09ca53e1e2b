"""`server.py SOCKET MODULE...`: imports the modules, then forks once for each client."""

import atexit
import gc
import importlib
import json
import os
import runpy
import select
import signal
import socket
import sys
import types
from pathlib import Path


def serve(address):
    """Returns only in a fork, with its client's connection. Ends when standard input closes."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # so that forks leave no zombie
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(address)
        listener.listen()
        print("ready", flush=True)
        while select.select([listener, sys.stdin], [], [])[0] == [listener]:
            client, _ = listener.accept()
            if os.fork() == 0:
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                return client
            client.close()
    os._exit(0)


def supervise(client):
    """Returns only in a further fork. Sends its exit status, or kills it if the client goes."""
    if (pid := os.fork()) == 0:
        os.setsid()
        client.close()
        return

    def report(*_):
        if (ended := os.waitpid(pid, os.WNOHANG))[0]:
            client.sendall(b"%d" % os.waitstatus_to_exitcode(ended[1]))
            os._exit(0)

    try:
        signal.signal(signal.SIGCHLD, report)
        report()  # it may have ended already
        client.recv(1)
        os.killpg(pid, signal.SIGKILL)
    finally:
        os._exit(0)


def run(arguments, folder, variables):
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(variables)
    first, *rest = arguments
    start = folder if first in ("-c", "-m") else str(Path(first).parent)
    sys.path[:1] = [start, *filter(None, variables.get("PYTHONPATH", "").split(os.pathsep))]
    importlib.invalidate_caches()
    if first == "-c":
        sys.argv = [first, *rest[1:]]
        main = sys.modules["__main__"] = types.ModuleType("__main__")
        exec(rest[0], vars(main))
    elif first == "-m":
        sys.argv = rest
        runpy.run_module(rest[0], run_name="__main__", alter_sys=True)
    else:
        sys.argv = arguments
        runpy.run_path(first, run_name="__main__")


if __name__ == "__main__":
    gc.disable()
    for name in sys.argv[2:]:
        importlib.import_module(name)
    gc.freeze()  # a fork's collections would otherwise copy all of the server's memory
    gc.enable()
    client = serve(sys.argv[1])
    for number, descriptor in enumerate(socket.recv_fds(client, 1, 3)[1]):
        os.dup2(descriptor, number)
        os.close(descriptor)
    with client.makefile("rb") as lines:
        request = json.loads(lines.readline())
    supervise(client)
    run(**request)
    # Unloading torch would take longer than most of these programs do.
    atexit._run_exitfuncs()
    sys.stdout.flush()
    os._exit(0)
