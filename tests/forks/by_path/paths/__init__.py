from importlib.machinery import PathFinder

import torch

for name in ("_first", "_second"):
    torch.ops.load_library(PathFinder().find_spec(name, __path__).origin)
TOTAL = torch.ops.paths.first() + torch.ops.paths.second()
