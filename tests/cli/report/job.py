"""A CUDA job for these tests. Each word is a step: a size in MiB to allocate, `wait` for a line on
standard input, or `survive` to go on after being refused."""

import ctypes
import sys

cuda = ctypes.CDLL("libcuda.so.1")
context, pointer = ctypes.c_void_p(), ctypes.c_uint64()
assert cuda.cuInit(0) == 0
assert cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
assert cuda.cuCtxSetCurrent(context) == 0
for step in sys.argv[1:]:
    if step == "wait":
        sys.stdin.readline()
    elif step.isdigit():
        refused = cuda.cuMemAlloc_v2(ctypes.byref(pointer), ctypes.c_size_t(int(step) << 20))
        if refused and "survive" not in sys.argv:
            sys.exit("out of memory")
