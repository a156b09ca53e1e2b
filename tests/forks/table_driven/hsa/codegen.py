"""Writes a header with the rows of a module's tables. It is called as AITER's generator is."""

import argparse
import csv
import json
import os
from pathlib import Path

parser = argparse.ArgumentParser()
parser.add_argument("-m", dest="module")
parser.add_argument("--output_dir", type=Path)
options = parser.parse_args()

lines = []
for arch in os.environ["AITER_GPU_ARCHS"].split(";"):
    table = Path(__file__).parent / arch / options.module / f"{options.module}_asm.csv"
    for row in csv.DictReader(table.read_text().splitlines()):
        cells = (cell if cell.isdigit() else json.dumps(cell) for cell in (arch, *row.values()))
        lines.append(f"{{{', '.join(cells)}}},\n")
(options.output_dir / f"asm_{options.module}_configs.hpp").write_text("".join(lines))
