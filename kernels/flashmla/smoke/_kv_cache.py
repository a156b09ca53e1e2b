"""The two paged caches, `[pages, page size, 1, bytes]`. A token's scales follow its values.

fp8 has 512 e4m3 values, then a power-of-two scale (e8m0) for every 32.
fp4 has 512 e2m1 values, low nibble first, then an e4m3 scale for every 16.
"""

import torch
from torch import Tensor

CHANNELS = 512
_FP8_TOKEN_BYTES = CHANNELS + CHANNELS // 32
_E2M1_MAGNITUDES = (0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0)
_E8M0_BIAS = 127


def random_fp8_cache(pages: int, page_size: int) -> Tensor:
    """Values of about unit size, with a token's gap after each page to exercise the stride."""
    shape = (pages, page_size + 1, 1)
    values = (torch.randn(*shape, CHANNELS) * 48).to(torch.float8_e4m3fn).view(torch.uint8)
    scales = torch.randint(-7, -4, (*shape, CHANNELS // 32)) + _E8M0_BIAS
    cache = torch.cat([values, scales.to(torch.uint8)], -1)
    return cache.view(torch.float8_e4m3fn)[:, :page_size]


def random_fp4_cache(pages: int, page_size: int) -> Tensor:
    """Values of about unit size. It stays uint8, as some pairs of nibbles are NaN in e4m3."""
    shape = (pages, page_size, 1)
    values = torch.randint(256, (*shape, CHANNELS // 2), dtype=torch.uint8)
    scales = torch.empty(*shape, CHANNELS // 16).uniform_(0.125, 0.5).to(torch.float8_e4m3fn)
    return torch.cat([values, scales.view(torch.uint8)], -1)


def read_cache(cache: Tensor) -> Tensor:
    """Returns `[tokens, 512]`, in the order in which indices count them."""
    tokens = cache.view(torch.uint8).flatten(0, 2)
    read = _read_fp8 if tokens.shape[1] == _FP8_TOKEN_BYTES else _read_fp4
    values, scales = read(tokens)
    return values * scales.repeat_interleave(CHANNELS // scales.shape[1], 1)


def _read_fp8(tokens: Tensor) -> tuple[Tensor, Tensor]:
    values, scales = tokens.tensor_split([CHANNELS], 1)
    return values.view(torch.float8_e4m3fn).float(), (scales.float() - _E8M0_BIAS).exp2()


def _read_fp4(tokens: Tensor) -> tuple[Tensor, Tensor]:
    pairs, scales = tokens.tensor_split([CHANNELS // 2], 1)
    codes = torch.stack([pairs & 0xF, pairs >> 4], -1).flatten(1)
    magnitudes = torch.tensor(_E2M1_MAGNITUDES)
    values = torch.cat([magnitudes, -magnitudes])[codes.long()]
    return values, scales.view(torch.float8_e4m3fn).float()
