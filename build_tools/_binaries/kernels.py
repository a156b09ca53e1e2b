"""Device code as values."""

import hashlib
from dataclasses import dataclass

from build_tools._binaries.elf import MAX_PIECE, UnsupportedError

MAX_EXPANDED = 32 << 30
UNKNOWN_ARCH = "unknown"  # of an image in a format that is not read


@dataclass(frozen=True, slots=True)
class Kernel:
    """PTX has no machine code yet, so it has only a name."""

    name: str
    size: int = 0
    digest: str = ""
    registers: int | None = None
    stack_bytes: int = 0
    spills: int = 0  # in the vendor's unit: instructions or registers
    is_empty: bool = False
    has_parameters: bool = True


@dataclass(frozen=True)
class Image:
    """One unit's code for one target."""

    arch: str
    stored_size: int
    kernels: tuple[Kernel, ...]
    compression: str | None = None


def digest_of(code: bytes) -> str:
    return hashlib.sha256(code).hexdigest()[:16]


class Expansion:
    """Keeps compressed code from taking unbounded time or memory."""

    def __init__(self) -> None:
        self._left = MAX_EXPANDED

    def expand(self, method: str, packed: bytes, size: int) -> bytes:
        import zlib

        import lz4.block
        import zstandard

        self._left -= size
        if size > MAX_PIECE or self._left < 0:
            raise UnsupportedError(
                f"its device code unpacks to more than the limit of {MAX_PIECE >> 20} MiB for an "
                f"image or {MAX_EXPANDED >> 30} GiB in all"
            )
        try:
            if method == "lz4":
                content: bytes = lz4.block.decompress(packed, uncompressed_size=size)
            elif method == "zlib":
                content = zlib.decompressobj().decompress(packed, size + 1)
            else:
                content = zstandard.ZstdDecompressor().stream_reader(packed).read(size)
        except (lz4.block.LZ4BlockError, zlib.error, zstandard.ZstdError) as error:
            raise ValueError(f"its compressed device code is corrupt ({error})") from error
        if len(content) != size:
            raise ValueError("its compressed device code is truncated")
        return content
