"""`one_arch.py NUMBER NVCC_ARGUMENTS…`: runs nvcc with every -gencode removed but NUMBER's."""

import os
import re
import sys

if __name__ == "__main__":
    wanted, words = sys.argv[1], "\0".join(sys.argv[2:])
    others = rf"(-gencode|--generate-code)[\0=]arch=compute_(?!{wanted},)[^\0]*\0?"
    os.execvp("nvcc", ["nvcc", *filter(None, re.sub(others, "", words).split("\0"))])
