"""A vendor whose device code is host code, marked with its archs in an ELF section."""

from build_tools._backends.protocol import Backend, Compiler, DeviceCode, Targets
from build_tools._binaries.kernels import Image, Kernel


class ToyTargets(Targets):
    variables = ("TOY_ARCHS",)
    prefixes = ("toy",)
    processors = {"toy1": "Abacus", "toy2": "Slide Rule", "toy3": "Difference Engine"}  # noqa: RUF012
    products = {"toy2": "sliderule"}  # noqa: RUF012


class ToyCompiler(Compiler):
    endings = (".toy",)
    defines = ("KERNEL_WHEELS_BACKEND_CPU",)  # its operators take CPU tensors

    def arch_flags(self, archs):
        return [f"-DTOY_ARCHS={'+'.join(map(str, archs))}"]


class ToyCode(DeviceCode):
    section = ".toy_code"

    def read_section(self, section, expansion):
        for arch in section.read().rstrip(b"\0").decode().split("+"):
            yield Image(arch, section.size, (Kernel("answer"),))


BACKEND = Backend(ToyTargets(), compiler=ToyCompiler(), device_code=ToyCode())
