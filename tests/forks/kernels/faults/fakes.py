import torch


def good(x):
    return torch.empty_like(x)


chatty = wrong = drifting = writes_input = crashes = exits = hangs = untested = good
ignores_offset = refuses_offset = refuses_obscurely = library_writes = good


def misfaked(x):
    return torch.empty_like(x, dtype=torch.float16)


def into_declared(x, out):
    return out


def into_undeclared(x, out):
    return torch.empty_like(out)


def reuses(x, table):
    return torch.empty_like(x), x.new_empty(2) if table is None else table
