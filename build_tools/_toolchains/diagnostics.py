"""Finds the cause in the output of a failed build."""

import re

_NINJA_STATUS = re.compile(r"\[\d+/\d+\] ")
_ERROR = re.compile(
    r"\berror(?: #[\w-]+)?\s*:|\bfatal\s*:|^CMake Error|cannot find -l"
    r"|multiple definition of"
)
_UNDEFINED = re.compile(
    r"(?:undefined reference to|against undefined (?:hidden )?symbol|hidden symbol) `([^']+)'"
)
_DISK_FULL = re.compile(r"No space left on device|File too large|File size limit")
_KILLED = re.compile(r"(?m)Killed signal|signal 9|^Killed$|code=137|out of memory|memory exhausted")
_TORCH_NAME = r"\b(?:at|c10|torch|py|pybind11)(?:::|['\"])"
_NOT_IN_BRIDGE = re.compile(
    r"fatal error: (?:ATen/|c10/|torch/|pybind11/|THC/|Python\.h)"
    rf"|error.*(?:member of|declared|name a type|namespace).*{_TORCH_NAME}"
    rf"|error.*{_TORCH_NAME}.*no member"
)
_CONTEXT_LINES = 6
_MAX_LINE = 400


def undefined_symbols(output: str) -> list[str]:
    return list(dict.fromkeys(_UNDEFINED.findall(output)))


def is_out_of_resources(output: str) -> bool:
    """Whether a compiler was stopped by the machine. Quoted source lines are indented."""
    own = (line for line in output.splitlines() if not line.startswith(" "))
    return any(_DISK_FULL.search(line) or _KILLED.search(line) for line in own)


def first_error(output: str, free_bytes: int) -> str:
    """The first error of the first failed job, with its context and any advice."""
    lines = output.splitlines()
    failed = next((i for i, line in enumerate(lines) if line.startswith("FAILED: ")), None)
    if failed is not None:
        lines = lines[failed + 2 :]  # past the command, whose flags may spell "error"
        end = next((i for i, line in enumerate(lines) if _ends_job(line)), len(lines))
        lines = lines[:end]
    start = next((i for i, line in enumerate(lines) if _ERROR.search(line)), None)
    if start is None:
        shown = lines[-_CONTEXT_LINES:]
    else:
        # In a template, the error lies in a header and the user's own line comes just before.
        callers = [line for line in lines[:start] if line.endswith("required from here")]
        shown = [*callers[-1:], lines[start]]
        for line in lines[start + 1 : start + _CONTEXT_LINES]:
            if _ERROR.search(line):
                break
            shown.append(line)
    excerpt = "\n".join(shown).rstrip()
    return excerpt + _advice(output, excerpt, free_bytes)


def _advice(output: str, excerpt: str, free_bytes: int) -> str:
    # CMake ignores some failed writes, and reports the errors that follow from them.
    if _DISK_FULL.search(output) or free_bytes < 1 << 20:
        return "\nThe disk is full. Free some space; the next build resumes."
    if _KILLED.search(output):
        return (
            "\nA compiler was killed, most likely for lack of memory. Lower --jobs, or raise the "
            "units' memory_gb so that fewer run at once."
        )
    if _NOT_IN_BRIDGE.search(excerpt):
        return (
            "\nThe bridge may lack this part of torch's API; docs/bridge.md lists what it has. "
            "A patch or a binding unit can avoid the call."
        )
    return ""


def shortened(text: str) -> str:
    lines = text.splitlines()
    return "\n".join(line if len(line) <= _MAX_LINE else line[:_MAX_LINE] + "…" for line in lines)


def _ends_job(line: str) -> bool:
    return line.startswith(("ninja: build stopped", "FAILED: ")) or bool(_NINJA_STATUS.match(line))
