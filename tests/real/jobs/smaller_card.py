"""Runs a command while holding what the card has beyond a size: smaller_card.py 8G COMMAND..."""

import ctypes
import subprocess
import sys

size = int(sys.argv[1][:-1]) << {"M": 20, "G": 30}[sys.argv[1][-1]]
cuda = ctypes.CDLL("libcuda.so.1")
context, address = ctypes.c_void_p(), ctypes.c_uint64()
free, total = ctypes.c_size_t(), ctypes.c_size_t()
if (
    cuda.cuInit(0)
    or cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
    or cuda.cuCtxSetCurrent(context)
    or cuda.cuMemGetInfo_v2(ctypes.byref(free), ctypes.byref(total))
):
    sys.exit("CUDA did not start")
excess = free.value - size
if excess > 0 and cuda.cuMemAlloc_v2(ctypes.byref(address), ctypes.c_size_t(excess)):
    sys.exit("could not fill the card")
sys.exit(subprocess.call(sys.argv[2:]))
