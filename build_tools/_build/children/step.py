"""Runs one step in its folder, and records what it read and wrote: `step.py FILE`.

`step.py FILE --recheck` only preprocesses. It keeps the record if the code is still the same.
`step.py FILE --early` runs a step with a shortcut before its inputs exist, or ends with MUST_WAIT.
"""

import gzip
import hashlib
import json
import os
import re
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Container, Iterator
from pathlib import Path
from typing import Any

MUST_WAIT = 75
_UNCACHED = ("fatbinary", "nvcc", "nvlink", "clang-offload-bundler")
_TIMES = "times.json"
_RESULT = Path("result.json")

# Make's syntax, as compilers write it: a blank in a name follows an odd number of backslashes.
_DEPFILE_WORD = re.compile(rb"(?:(?:\\\\)*\\[ \t]|\\\\(?=(?:\\\\)*\s)|\\(?!\n)|[^\s\\])+")
_DEPFILE_ESCAPE = re.compile(rb"(\\+)(?=[ \t]|$)|\\(?=#)|(\$)\$")
# Line markers and character literals are matched only so that their quotes start no string.
_LITERAL = re.compile(
    rb"""\n\#\ \d.* | '(?:\\.|")' | "(?<=R")([^\s()\\"]{0,16})\(([\s\S]*?)\)\1"
    | "((?:[^"\\\n]+|\\.)*)"? """,
    re.VERBOSE,
)
_EMBEDDING = re.compile(rb"incbin|\.include\b", re.IGNORECASE)


def depfile_names(text: bytes) -> list[str]:
    """The prerequisites of the first rule."""
    rule = re.split(rb"(?<!\\)\n", text)[0].partition(b":")[2]
    return [
        os.fsdecode(_DEPFILE_ESCAPE.sub(lambda m: (m[1] or m[2] or b"")[: len(m[0]) // 2], word))
        for word in _DEPFILE_WORD.findall(rule)
    ]


def may_embed_files(preprocessed: bytes) -> bool:
    """Whether inline assembly could have `.incbin` or `.include`, perhaps made up by macros."""
    strings = b"".join(raw or plain for _, raw, plain in _LITERAL.findall(preprocessed))
    return _EMBEDDING.search(strings) is not None


def _cache_listens() -> bool:
    """Asked first, since sccache would otherwise start a server that outlives the build."""
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(os.environ.get("SCCACHE_SERVER_UDS", "/")) == 0


def _run(command: list[str], cache_key: str | None) -> bool:
    """`cache_key` is added to sccache's own key. With None, sccache is not used."""
    tool = command[0].rpartition("/")[2]
    if tool.endswith(".py"):
        command, cache_key = [sys.executable, "-SB", *command], None
    only_checks = tool == "ptxas" and "-o" not in command
    if cache_key is not None and tool not in _UNCACHED and not only_checks and _cache_listens():
        result = subprocess.run(
            [os.environ["KERNEL_WHEELS_SCCACHE"], *command],
            env={**os.environ, "SCCACHE_C_CUSTOM_CACHE_BUSTER": cache_key},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            check=False,
        )
        # Only an error from a compiler on this machine proves that the code is wrong.
        is_final = b"sccache" not in result.stdout and not os.environ.get("KERNEL_WHEELS_REMOTE")
        if result.returncode == 0 or (is_final and b"error" in result.stdout):
            sys.stdout.buffer.write(result.stdout)
            sys.stdout.flush()
            return result.returncode == 0
    status = subprocess.call(command, stdin=subprocess.DEVNULL)
    if status < 0:
        print(f"error: {tool} was killed by signal {-status}")
    return status == 0


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _take_inputs(step: dict[str, Any]) -> Iterator[bytes]:
    """Yields the code that another step has preprocessed."""
    for name, path in step["inputs"].items():
        if path.endswith(".gz"):
            text = gzip.decompress(Path("..", path).read_bytes())
            Path(name).write_bytes(text)
            yield text
        else:
            Path(name).symlink_to(f"../{path}")


def _link_inputs(step: dict[str, Any]) -> None:
    for name, path in step["inputs"].items():
        Path(name).symlink_to(f"../{path}")


def _preprocess(step: dict[str, Any], commands: list[list[str]]) -> list[bytes] | None:
    texts = [] if step["shortcut"] else list(_take_inputs(step))
    for command in commands:
        if not _run(command, None):
            return None
        output = Path(command[command.index("-o") + 1])
        text = output.read_bytes()
        for pattern, replacement, *unless in step["renames"]:
            if not any(re.search(other.encode(), text) for other in unless):
                text = re.sub(os.fsencode(pattern), replacement.encode(), text)
        if step["renames"]:
            output.write_bytes(text)
        texts.append(text)
    return texts


def _files_read(
    step: dict[str, Any], depfiles: str = "*.d", known: Container[str] = ()
) -> dict[str, str]:
    """Each one's SHA-256. A file that cannot be found again gets an empty one."""
    names = {name for path in Path().glob(depfiles) for name in depfile_names(path.read_bytes())}
    # The others are the step's own files, and the compiler's temporary ones.
    temporary = os.environ["TMPDIR"] + "/"
    outside = {n for n in names if n.startswith(("/", "../")) and not n.startswith(temporary)}
    outside.update(name for name in step["paths_in_flags"] if Path(name).is_file())
    new = (name for name in sorted(outside) if name not in known)
    return {n: _sha256(Path(n).read_bytes()) if Path(n).is_file() else "" for n in new}


def _code_digest(texts: list[bytes]) -> str:
    """With the line markers of the project's files. The others name this machine's folders."""
    return _sha256(re.sub(rb'\n# \d+ "/.*', b"", b"".join(texts)))


def _cache_key(step: dict[str, Any], code: str, read: dict[str, str], command: list[str]) -> str:
    """What sccache's own key lacks: lines and columns, and the programs behind the compiler."""
    key: list[object] = [step["toolchain"]]
    if "-c" in command:  # of nvcc's own programs, sccache hashes the whole input
        key.append(code)
    if step["compiles_preprocessed"]:
        key.append([read.get(name) for name in step["paths_in_flags"]])
    else:
        key.append(sorted(read.values()))
        key += (_sha256(Path(name).read_bytes()) for name in step["inputs"])  # clang embeds them
    return _sha256(json.dumps(key).encode())


def _finish(step: dict[str, Any], result: dict[str, Any] | None) -> None:
    for path in Path().iterdir():  # a preprocessed unit can be tens of megabytes
        if path.name not in (*step["outputs"], _TIMES):
            path.unlink()
    if result:
        text = json.dumps({**result, "listing": step["listing"]}).encode()
        _RESULT.write_bytes(_sha256(text).encode() + b"\n" + text)


def _recheck(step: dict[str, Any]) -> None:
    result = json.loads(_RESULT.read_bytes().partition(b"\n")[2])
    _RESULT.unlink()
    texts = _preprocess(step, step["preprocess"])
    is_same = (
        texts is not None
        and _code_digest(texts) == result["preprocessed"]
        and _files_read(step).items() <= result["read"].items()
    )
    _finish(step, result if is_same else None)


def _compile(step: dict[str, Any], is_early: bool) -> int:
    for name, text in step["files"].items():
        Path(name).write_text(text)
    started = time.time()
    if (texts := _preprocess(step, step["preprocess"])) is None:
        return 1
    times = [("preprocess", started, time.time())] if step["preprocess"] else []
    code, read = _code_digest(texts), _files_read(step)
    commands, last = step["commands"], step["commands"][-1]
    if shortcut := step["shortcut"]:
        started = time.time()
        if not is_early:
            _link_inputs(step)
            if _run(shortcut["command"], None):
                commands = commands[1:]
        elif _preprocess(step, [shortcut["preprocess"]]) is None or _run(shortcut["probe"], None):
            _finish(step, None)
            return MUST_WAIT
        times.append(("compare", started, time.time()))
    # sccache does not know which files an assembler reads.
    embeds = "-c" in last and (not texts or any(map(may_embed_files, texts)))
    if embeds:
        last += step["assembler_depfile"]
    for command in commands:
        started = time.time()
        is_cached = not (embeds and command is last)
        if not _run(command, _cache_key(step, code, read, command) if is_cached else None):
            return 1
        tool = command[0].rpartition("/")[2].rpartition("-")[2]
        times.append(("compare" if tool.endswith(".py") else tool, started, time.time()))
    for output in (Path(name) for name in step["outputs"] if name.endswith(".gz")):
        output.write_bytes(gzip.compress(Path(output.stem).read_bytes(), 1, mtime=0))
    Path(_TIMES).write_text(json.dumps(times))
    read = _files_read(step, known=read) | read
    result = {
        "id": step["id"],
        "read": read,
        "embedded": list(_files_read(step, "assembler.d").values()),
        "knows_all_read": all(read.values()) and (not embeds or bool(step["assembler_depfile"])),
        "preprocessed": None if embeds else code,
        "outputs": {name: _sha256(Path(name).read_bytes()) for name in step["outputs"]},
    }
    _finish(step, result)
    return 0


def _stop_with_parent() -> None:
    os.read(0, 1)  # standard input closes however the parent ends
    os.killpg(0, signal.SIGTERM)


def main(description: str, *options: str) -> int:
    step = json.loads(Path(description).read_bytes())
    try:
        Path(step["folder"]).mkdir(exist_ok=True)
        os.chdir(step["folder"])
        if "--recheck" in options:
            _recheck(step)
            return 0
        if os.getsid(0) == os.getpid():  # as the build starts it
            threading.Thread(target=_stop_with_parent, daemon=True).start()
        return _compile(step, "--early" in options)
    except OSError as error:
        print(f"error: {error}")
        return 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
