"""Times FP8 MLA decode and measures its error, against sgl-flash-mla and the vendored kernel.

Run it on a Hopper GPU, with the folder of wheels from variants.py and sgl-flash-mla's wheel in it.
"""

import argparse
import importlib
import runpy
import statistics
import sys
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

REFERENCE = Path(__file__).resolve().parents[2] / "kernels/hopper_fp8/smoke/_decode.py"
WHEELS = ("kw_hopper_fp8", "vendored_fp8", "sgl_flash_mla")
BATCHES = ((1, 8192), (32, 4096), (128, 4096))
# batch, length, heads, query tokens
SHAPES = [(*batch, heads, 1) for heads in (8, 16, 32, 64, 128) for batch in BATCHES]
SHAPES += [(32, 4096, 8, 4), (32, 4096, 16, 2), (32, 4096, 128, 2)]
PADDED_PAGES = 2560  # a table for 160k tokens, as an engine's CUDA graph has
CALLS, ROUNDS = 20, 21
Inputs = dict[str, Any]
Call = Callable[[], tuple[Tensor, ...]]


def make_inputs(batch: int, length: int, heads: int, tokens: int, width: int = 0) -> Inputs:
    def quantized(descale: float, *shape: int) -> Tensor:
        return (torch.randn(shape, device="cuda") / descale).to(torch.float8_e4m3fn)

    pages = length // 64
    table = torch.zeros(batch, max(pages, width), dtype=torch.int32, device="cuda")
    table[:, :pages] = torch.randperm(batch * pages, device="cuda").view(batch, pages)
    return {
        "q": quantized(0.37, batch, tokens, heads, 576),
        "kcache": quantized(1.9, batch * pages, 64, 1, 576),
        "block_table": table,
        "seqlens_k": torch.full((batch,), length, dtype=torch.int32, device="cuda"),
        "causal": True,
        "descale_q": torch.tensor([0.37], device="cuda"),
        "descale_k": torch.tensor([1.9], device="cuda"),
    }


def through_python(package: str, given: Inputs) -> Call:
    """Both packages have the same Python API."""
    library = importlib.import_module(package)
    interface = getattr(library, "flash_mla_interface", library)
    q, lengths = given["q"], given["seqlens_k"]
    meta, _ = library.get_mla_metadata()
    meta.tile_scheduler_metadata, meta.num_splits = interface.get_mla_decoding_metadata(
        lengths, q.shape[1] * q.shape[2], 1, is_fp8_kvcache=True, use_legacy=True
    )
    options = {name: given[name] for name in ("causal", "descale_q", "descale_k")}
    arguments = (q, given["kcache"], given["block_table"], lengths, 512, meta)
    return lambda: library.flash_mla_with_kvcache(
        *arguments, is_fp8_kvcache=True, use_legacy=True, **options
    )


def vendored(given: Inputs) -> Call:
    kernel = importlib.import_module("vendored_decode")
    q, cache, table = given["q"], given["kcache"], given["block_table"]
    kernel.init(0)
    size = kernel.workspace_bytes(*q.shape[:2], table.shape[1], len(cache), 0)
    workspace = q.new_empty(size, dtype=torch.uint8)
    out = q.new_empty((*q.shape[:3], 512), dtype=torch.bfloat16)
    scales = (given["descale_q"], given["descale_k"], 576**-0.5)

    def call() -> tuple[Tensor, ...]:
        kernel.run(q, cache, table, given["seqlens_k"], *scales, out, workspace)
        return (out,)

    return call


def microseconds(calls: dict[str, Call]) -> dict[str, float]:
    graphs = {name: torch.cuda.CUDAGraph() for name in calls}
    for name, graph in graphs.items():
        with torch.cuda.graph(graph):
            for _ in range(CALLS):
                calls[name]()
    times: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(ROUNDS):
        for name, graph in graphs.items():
            start, end = (torch.Event("cuda", enable_timing=True) for _ in range(2))
            graph.replay()
            start.record()
            graph.replay()
            end.record()
            end.synchronize()
            times[name].append(start.elapsed_time(end) * 1000 / CALLS)
    return {name: statistics.median(taken) for name, taken in times.items()}


def error(actual: Tensor, expected: Tensor) -> float:
    return float((actual.float() - expected.float()).norm() / expected.float().norm())


def measure(title: str, given: Inputs, reference: Callable[..., Any]) -> None:
    calls = {"ours": through_python("hopper_fp8", given), "sgl": through_python("flash_mla", given)}
    if given["q"].shape[2] == 8:
        calls["vendored"] = vendored(given)
    results = {name: call() for name, call in calls.items()}
    expected = torch.stack(reference(**given)[0])
    times = microseconds(calls)
    (out, lse), (peer_out, peer_lse) = results["ours"], results["sgl"]
    cells = [title, f"{times['ours']:.1f}"]
    for peer in ("sgl", "vendored"):
        cells += [f"{times[peer]:.1f} ({times['ours'] / times[peer]:.3f})" if peer in times else ""]
    cells += [" / ".join(f"{error(result[0], expected):.4f}" for result in results.values())]
    cells += [f"{error(out, peer_out):.4f}", f"{float((lse - peer_lse).abs().max()):.0e}"]
    print("|", " | ".join(cells), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wheels", type=Path, help="folder of wheels")
    folder = parser.parse_args().wheels
    reference = runpy.run_path(str(REFERENCE))["attention"]
    with tempfile.TemporaryDirectory() as site:
        for name in WHEELS:
            wheels = list(folder.glob(f"{name}-*.whl"))
            if len(wheels) != 1:
                parser.error(f"{folder} must contain one wheel of {name}, not {len(wheels)}")
            with zipfile.ZipFile(wheels[0]) as archive:
                archive.extractall(site)
        sys.path.insert(0, site)
        torch.manual_seed(0)
        print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}\n")
        print(
            "| Batch × length, heads × tokens | Ours, µs | sgl, µs (ours/it) "  # noqa: RUF001
            "| Vendored, µs (ours/it) | Error: ours / sgl / vendored "
            "| Ours from sgl | LSE from sgl |"
        )
        print("|---" * 7 + "|")
        for shape in SHAPES:
            measure("{} × {}, {} × {}".format(*shape), make_inputs(*shape), reference)  # noqa: RUF001
        padded = make_inputs(1, 8192, 8, 1, PADDED_PAGES)
        measure("1 × 8192, 8 × 1, padded table", padded, reference)  # noqa: RUF001


if __name__ == "__main__":
    main()
