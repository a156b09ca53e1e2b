"""Lets `pip install` build this recipe with the kernel-wheels of this checkout."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
from build_tools.backend import *  # noqa: F403
