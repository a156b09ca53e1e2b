import torch


def good(x):
    return torch.empty_like(x)


wrong = writes_input = crashes = wrong_stream = waits = assumes_alignment = good
