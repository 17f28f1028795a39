"""A CUDA job that needs nothing but Python. Run as a script, it holds 1.6 times a 1 GiB card."""

import ctypes
import os
import sys

BLOCK = 64 << 20
MARK = 4096


class Job:
    def __init__(self):
        self.cuda = ctypes.CDLL("libcuda.so.1")
        self.blocks = []
        context = ctypes.c_void_p()
        self.call("cuInit", 0)
        self.call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
        self.call("cuCtxSetCurrent", context)

    def call(self, name, *arguments):
        code = getattr(self.cuda, name)(*arguments)
        if code:
            raise RuntimeError(f"{name}: {'out of memory' if code == 2 else code}")

    def hold(self, count):
        """Allocates blocks, and writes random bytes at both ends of each."""
        for _ in range(count):
            base = ctypes.c_uint64()
            self.call("cuMemAlloc_v2", ctypes.byref(base), ctypes.c_size_t(BLOCK))
            marks = {base.value + offset: os.urandom(MARK) for offset in (0, BLOCK - MARK)}
            for address, mark in marks.items():
                self.call("cuMemcpyHtoD_v2", ctypes.c_uint64(address), mark, ctypes.c_size_t(MARK))
            self.blocks.append((base, marks))

    def check_and_free(self):
        seen = ctypes.create_string_buffer(MARK)
        while self.blocks:
            base, marks = self.blocks.pop()
            for address, mark in marks.items():
                self.call("cuMemcpyDtoH_v2", seen, ctypes.c_uint64(address), ctypes.c_size_t(MARK))
                if seen.raw != mark:
                    raise RuntimeError(f"wrong bytes at {address:#x}")
            self.call("cuMemFree_v2", base)


def main(blocks=26):
    job = Job()
    job.hold(blocks)
    job.check_and_free()
    return "verified"


if __name__ == "__main__":
    print(main(*map(int, sys.argv[1:])))
