"""Times FP8 MLA decode and measures its error, against sgl-flash-mla.

Run it on a Hopper GPU, with a folder that has hopper_fp8's wheel and sgl-flash-mla's.
"""

import argparse
import importlib
import itertools
import runpy
import statistics
import sys
import tempfile
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

REFERENCE = Path(__file__).resolve().parents[2] / "kernels/hopper_fp8/smoke/_decode.py"
WHEELS = ("kw_hopper_fp8", "sgl_flash_mla")
CALLS, ROUNDS = 20, 21
# From the data sheet of the H100 SXM: its memory, and its FP8 tensor cores without sparsity.
BYTES_PER_MICROSECOND, FLOPS_PER_MICROSECOND = 3.35e6, 1979e6
TIMES = "\N{MULTIPLICATION SIGN}"
Inputs = dict[str, Any]
Call = Callable[[], tuple[Tensor, Tensor]]


@dataclass(frozen=True)
class Shape:
    lengths: Sequence[int]
    heads: int
    tokens: int = 1
    table_width: int = 0

    def __str__(self) -> str:
        length = self.lengths[0] if len(set(self.lengths)) == 1 else "mixed"
        title = f"{len(self.lengths)} {TIMES} {length}, {self.heads} {TIMES} {self.tokens}"
        return f"{title}, padded table" if self.table_width else title

    def limit(self) -> tuple[float, str]:
        """The least microseconds that the GPU could take, and which part of it sets them."""
        keys, rows = sum(self.lengths), self.heads * self.tokens
        moved = keys * 576 + len(self.lengths) * rows * (576 + 512 * 2)
        flops = 2 * keys * rows * (576 + 512)
        return max(
            (moved / BYTES_PER_MICROSECOND, "memory"), (flops / FLOPS_PER_MICROSECOND, "tensor")
        )


MIXED = [65536, *range(100, 4000, 62)]  # one long sequence and 63 short ones
SHAPES = [
    *(
        Shape([length] * batch, heads)
        for heads in (8, 16, 32, 64, 128)
        for batch, length in ((1, 8192), (32, 4096), (128, 4096))
    ),
    *(Shape([4096] * 32, heads, tokens) for heads, tokens in ((8, 4), (16, 2), (128, 2))),
    Shape([8192], 8, table_width=2560),  # a table for 160k tokens, as an engine's CUDA graph has
    *(
        Shape(lengths, heads)
        for lengths in (MIXED, [300] * 256, [4096] * 256)
        for heads in (16, 128)
    ),
]


def make_inputs(shape: Shape) -> Inputs:
    def quantized(descale: float, *size: int) -> Tensor:
        return (torch.randn(size, device="cuda") / descale).to(torch.float8_e4m3fn)

    counts = [-(-length // 64) for length in shape.lengths]
    table = torch.zeros(len(counts), max(*counts, shape.table_width), dtype=torch.int32)
    shuffled = torch.randperm(sum(counts)).split_with_sizes(counts)
    for row, pages in zip(table, shuffled, strict=True):
        row[: len(pages)] = pages
    return {
        "q": quantized(0.37, len(counts), shape.tokens, shape.heads, 576),
        "kcache": quantized(1.9, sum(counts), 64, 1, 576),
        "block_table": table.cuda(),
        "seqlens_k": torch.tensor(shape.lengths, dtype=torch.int32, device="cuda"),
        "causal": True,
        "descale_q": torch.tensor([0.37], device="cuda"),
        "descale_k": torch.tensor([1.9], device="cuda"),
    }


def through_python(package: str, given: Inputs, caches: Sequence[Tensor]) -> Call:
    """Both packages have the same Python API. Each call takes the next of `caches`."""
    library = importlib.import_module(package)
    interface = getattr(library, "flash_mla_interface", library)
    q, table, lengths = given["q"], given["block_table"], given["seqlens_k"]
    meta, _ = library.get_mla_metadata()
    meta.tile_scheduler_metadata, meta.num_splits = interface.get_mla_decoding_metadata(
        lengths, q.shape[1] * q.shape[2], 1, is_fp8_kvcache=True, use_legacy=True
    )
    options = {name: given[name] for name in ("causal", "descale_q", "descale_k")}
    turns = itertools.cycle(caches)
    return lambda: library.flash_mla_with_kvcache(
        q, next(turns), table, lengths, 512, meta, is_fp8_kvcache=True, use_legacy=True, **options
    )


def microseconds(calls: Sequence[Call]) -> list[float]:
    graphs = [torch.cuda.CUDAGraph() for _ in calls]
    for call, graph in zip(calls, graphs, strict=True):
        with torch.cuda.graph(graph):
            for _ in range(CALLS):
                call()
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(ROUNDS):
        for taken, graph in zip(times, graphs, strict=True):
            start, end = (torch.Event("cuda", enable_timing=True) for _ in range(2))
            graph.replay()
            start.record()
            graph.replay()
            end.record()
            end.synchronize()
            taken.append(start.elapsed_time(end) * 1000 / CALLS)
    return [statistics.median(taken) for taken in times]


def error(actual: Tensor, expected: Tensor) -> float:
    return float((actual.float() - expected).norm() / expected.norm())


def measure(shape: Shape, copies: int, reference: Callable[..., Any]) -> float:
    """Prints a row of the table, and returns the ratio of the times."""
    given = make_inputs(shape)
    caches = [given["kcache"].clone() for _ in range(copies)]
    calls = [through_python(package, given, caches) for package in ("hopper_fp8", "flash_mla")]
    (out, lse), (peer_out, peer_lse) = (call() for call in calls)
    expected = torch.stack(reference(**given)[0])
    ours, theirs = microseconds(calls)
    least, limit = shape.limit()
    print(
        f"| {shape} | {ours:.1f} | {theirs:.1f} | {ours / theirs:.2f} | {least / ours:.0%} {limit}",
        f"| {error(out, expected):.4f} / {error(peer_out, expected):.4f}",
        f"| {float((lse - peer_lse).abs().max()):.0e} |",
        flush=True,
    )
    return ours / theirs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wheels", type=Path, help="folder of wheels")
    parser.add_argument(
        "--cold", action="store_true", help="give each call of a graph its own copy of the cache"
    )
    arguments = parser.parse_args()
    reference = runpy.run_path(str(REFERENCE))["attention"]
    with tempfile.TemporaryDirectory() as site:
        for name in WHEELS:
            wheels = list(arguments.wheels.glob(f"{name}-*.whl"))
            if len(wheels) != 1:
                parser.error(f"{arguments.wheels} must have one wheel of {name}, not {len(wheels)}")
            with zipfile.ZipFile(wheels[0]) as archive:
                archive.extractall(site)
        sys.path.insert(0, site)
        torch.manual_seed(0)
        print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}\n")
        print(
            f"| Batch {TIMES} length, heads {TIMES} tokens | Ours, µs | sgl, µs | Ours / sgl",
            "| Share of limit | Error: ours / sgl | LSE from sgl |",
        )
        print("|---" * 7 + "|")
        ratios = [measure(shape, CALLS if arguments.cold else 1, reference) for shape in SHAPES]
        mean = statistics.geometric_mean(ratios)
        print(f"\nOurs / sgl: geometric mean {mean:.2f}, highest {max(ratios):.2f}")


if __name__ == "__main__":
    main()
