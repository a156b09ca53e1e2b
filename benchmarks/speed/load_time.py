"""How long the driver takes to load each wheel's device code: `load_time.py WHEEL…`.

It needs a GPU that the wheels have code for. A process pays this once for each unit, when it first
launches one of that unit's kernels.
"""

import ctypes
import statistics
import struct
import sys
import time
import zipfile
from collections.abc import Iterator

import torch

from build_tools._binaries.elf import Elf, Span

ROUNDS = 15


def fat_binaries(wheel: str) -> Iterator[bytes]:
    with zipfile.ZipFile(wheel) as archive:
        for name in (name for name in archive.namelist() if name.endswith(".so")):
            elf = Elf(Span.of(archive.read(name)))
            section = elf.content(elf.by_name[".nv_fatbin"])
            position = section.skip_zeros(0)
            while position < section.size:
                header, size = section.unpack(struct.Struct("<6xHQ"), position)
                yield section.read(position, header + size)
                position = section.skip_zeros(position + header + size)


def load_seconds(driver: ctypes.CDLL, code: bytes) -> float:
    module, started = ctypes.c_void_p(), time.perf_counter()
    if status := driver.cuModuleLoadData(ctypes.byref(module), code):
        raise SystemExit(f"cuModuleLoadData failed with error {status}")
    seconds = time.perf_counter() - started
    driver.cuModuleUnload(module)
    return seconds


def main(wheels: list[str]) -> None:
    torch.zeros(1, device="cuda")  # for the context
    driver = ctypes.CDLL("libcuda.so.1")
    codes = {wheel: list(fat_binaries(wheel)) for wheel in wheels}
    rounds = [
        {wheel: sum(load_seconds(driver, code) for code in own) for wheel, own in codes.items()}
        for _ in range(ROUNDS)
    ]
    for wheel, own in codes.items():
        milliseconds = 1e3 * statistics.median(times[wheel] for times in rounds)
        size = sum(map(len, own)) / 1e6
        print(f"{wheel}: {len(own)} units, {size:.1f} MB stored, {milliseconds:.1f} ms")


if __name__ == "__main__":
    main(sys.argv[1:])
