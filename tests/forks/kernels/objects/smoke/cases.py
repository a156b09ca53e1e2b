import torch

from build_tools.cases import Case


def doubling(name, call=None):
    return Case(
        name=name,
        operators="scaled",
        inputs=lambda: {"x": torch.randn(4), "by": 2},
        reference=lambda x, by: x * by,
        tolerance=0,
        call=call,
    )


CASES = [doubling("calls_it"), doubling("falls_back", lambda x, by: x * by)]
