import ctypes
import runpy
import sys
from pathlib import Path

import torch

from simexec import Results

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4

if len(sys.argv) < 2:
    sys.exit("usage: python -m simexec SCRIPT [ARGUMENTS...]")
del sys.argv[0]
sys.path[0] = str(Path(sys.argv[0]).resolve().parent)

# The order of a sum, and so its last bit, depends on how many threads share it.
torch.set_num_threads(1)
# Each operator copies its operands. Fresh pages for every copy would cost more than the arithmetic.
ctypes.CDLL(None).mallopt(M_MMAP_MAX, 0)
ctypes.CDLL(None).mallopt(M_TRIM_THRESHOLD, -1)

with Results():
    runpy.run_path(sys.argv[0], run_name="__main__")
