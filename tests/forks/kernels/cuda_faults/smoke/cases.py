import torch

from build_tools.cases import Case

NAMES = ["crashes", "good", "wrong", "writes_input", "wrong_stream", "waits", "assumes_alignment"]
CASES = [
    Case(
        name=name,
        operators=name,
        inputs=lambda: {"x": torch.randn(64)},
        reference=lambda x: 2 * x,
        tolerance=0,
    )
    for name in NAMES
]
