"""Stands in for a compiler that a fork's scripts run themselves: `compiler.py STUB ARGUMENTS`.

For a source of the fork, the "object file" holds the command. A static library made of such files
then says which units it has, and with which flags. Anything else goes to the real compiler.
"""

import json
import os
import shutil
import sys
from pathlib import Path

MARK = b"\n#kernel-wheels-object "
_ENDINGS = (".c", ".cc", ".cpp", ".cxx", ".cu")


def main(stub: str, *words: str) -> None:
    root = Path(os.environ["KERNEL_WHEELS_FORK"])
    sources = [word for word in words if word.endswith(_ENDINGS) and Path(word).is_file()]
    paths = [Path(source).resolve() for source in sources]
    is_own = all(root in path.parents and "CMakeFiles" not in path.parts for path in paths)
    if sources and is_own and not {"-c", "-dc"}.isdisjoint(words):
        named = words[words.index("-o") + 1] if "-o" in words else None
        flags = [word for word in words if word not in sources]
        for source in sources:
            command = {"cwd": str(Path.cwd()), "file": source, "flags": flags}
            output = Path(named or Path(source).with_suffix(".o").name)
            output.write_bytes(MARK + json.dumps(command).encode() + b"\n")
        with Path(os.environ["KERNEL_WHEELS_EVENTS"]).open("a") as events:
            events.write('{"compiled": true}\n')
    elif Path(f"{stub}.out").exists():
        print(Path(f"{stub}.out").read_text(), end="")
    else:
        others = [folder for folder in os.get_exec_path() if folder != str(Path(stub).parent)]
        os.environ["PATH"] = os.pathsep.join(others)
        real = shutil.which(Path(stub).name) or sys.exit(f"{Path(stub).name}: not found")
        os.execv(real, [real, *words])


if __name__ == "__main__":
    main(*sys.argv[1:])
