"""The compiled kernels of an op package. Each is an ELF file in a folder named after its SoC."""

import re
from collections.abc import Iterable

from build_tools._backends.ascend.targets import GENERATIONS
from build_tools._backends.protocol import DeviceCode
from build_tools._binaries.elf import SYMBOLS, Elf, Span
from build_tools._binaries.kernels import UNKNOWN_ARCH, Image, Kernel, digest_of

_GLOBAL_FUNCTION = 0x12
_SOC_IN_PATH = re.compile(r"/kernel/(ascend\w+)/")


class OpPackageKernels(DeviceCode):
    elf_machine = 0x1029

    def read_code_object(self, content: bytes) -> Image:
        """CANN chooses a file by its folder, so the arch is left to `archs_in_paths`."""
        elf = Elf(Span.of(content))
        if (table := elf.first(SYMBOLS)) is None:
            raise ValueError("it has no symbol table")
        names, kernels = elf.strings_of(table), []
        for symbol in elf.symbols(table):
            if symbol.info == _GLOBAL_FUNCTION and symbol.section:
                section = elf.section(symbol.section)
                code = elf.content(section).read(symbol.value - section.address, symbol.size)
                kernels.append(Kernel(names[symbol.name], symbol.size, digest_of(code)))
        return Image(UNKNOWN_ARCH, len(content), tuple(kernels))

    def archs_in_paths(self, paths: Iterable[str]) -> set[str]:
        """A SoC of no known generation keeps its own name."""
        generations = {row["soc"]: name for name, row in GENERATIONS.items()}
        socs = (match[1] for path in paths if (match := _SOC_IN_PATH.search(path)))
        return {generations.get(soc, soc) for soc in socs}
