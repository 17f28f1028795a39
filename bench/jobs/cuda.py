"""Just enough of the CUDA driver API for the synthetic jobs."""

from __future__ import annotations

import contextlib
import ctypes
import struct
from collections.abc import Callable, Iterator
from ctypes import addressof, byref, c_float, c_size_t, c_uint64, c_void_p
from pathlib import Path
from typing import Any, NamedTuple

MIB = 1 << 20
HANDLE = 20 * MIB  # as in PyTorch's expandable segments
KERNELS = Path(__file__).resolve().parents[2] / "src/check/kernels.ptx"

driver = ctypes.CDLL("libcuda.so.1")


def call(name: str, *arguments: Any) -> None:
    words = (c_uint64(each) if isinstance(each, int) else each for each in arguments)
    if error := getattr(driver, name)(*words):
        raise RuntimeError(f"{name} failed with error {error}")


def make(name: str, *arguments: Any) -> int:
    """Calls a function whose first parameter receives a handle or an address."""
    out = c_uint64()
    call(name, byref(out), *arguments)
    return out.value


class Buffer(NamedTuple):
    address: int
    size: int

    def split(self, size: int) -> list[Buffer]:
        offsets = range(0, self.size, size)
        return [Buffer(self.address + at, min(size, self.size - at)) for at in offsets]


class Gpu:
    """The first card, with one stream."""

    def __init__(self) -> None:
        call("cuInit", 0)
        call("cuCtxSetCurrent", make("cuDevicePrimaryCtxRetain", 0))
        module = make("cuModuleLoadData", KERNELS.read_bytes())
        names = ("read_u32", "add_struct")
        self.kernels = {name: make("cuModuleGetFunction", module, name.encode()) for name in names}
        self.stream = make("cuStreamCreate", 1)
        self.live: list[Buffer] = []

    def free_bytes(self) -> int:
        return make("cuMemGetInfo_v2", byref(c_size_t()))

    def alloc(self, size: int, ordered: bool = False) -> Buffer:
        how = ("cuMemAllocAsync", size, self.stream) if ordered else ("cuMemAlloc_v2", size)
        self.live.append(Buffer(make(*how), size))
        return self.live[-1]

    def free(self, buffer: Buffer, ordered: bool = False) -> None:
        self.live.remove(buffer)
        if ordered:
            call("cuMemFreeAsync", buffer.address, self.stream)
        else:
            call("cuMemFree_v2", buffer.address)

    def map(self, size: int) -> Buffer:
        """Allocates with the virtual memory calls."""
        total = -(-size // HANDLE) * HANDLE
        whole = Buffer(make("cuMemAddressReserve", total, 0, 0, 0), total)
        pinned_on_device = struct.pack("4i16x", 1, 0, 1, 0)
        for part in whole.split(HANDLE):
            handle = make("cuMemCreate", HANDLE, pinned_on_device, 0)
            call("cuMemMap", *part, 0, handle, 0)
            call("cuMemRelease", handle)
            self.live.append(part)
        call("cuMemSetAccess", *whole, struct.pack("3i", 1, 0, 3), 1)
        return Buffer(whole.address, size)

    def launch(self, kernel: str, params: Any, extra: Any = None) -> None:
        call(
            "cuLaunchKernel",
            self.kernels[kernel],
            2048,
            1,
            1,
            256,
            1,
            1,
            0,
            self.stream,
            params,
            extra,
        )

    def read(self, buffer: Buffer) -> None:
        values = c_uint64(buffer.address), c_uint64(buffer.size // 4)
        self.launch("read_u32", (c_void_p * 2)(*map(addressof, values)))

    def read_packed(self, buffer: Buffer) -> None:
        """Passes the arguments in one `extra` buffer."""
        values, size = (c_uint64 * 2)(buffer.address, buffer.size // 4), c_size_t(16)
        self.launch("read_u32", None, (c_void_p * 5)(1, addressof(values), 2, addressof(size), 0))

    def add(self, target: Buffer, source: Buffer) -> None:
        """Passes the pointers inside a struct."""
        values = (c_uint64 * 4)(
            min(target.size, source.size) // 4, target.address, 0, source.address
        )
        self.launch("add_struct", (c_void_p * 1)(addressof(values)))

    def zero(self, buffer: Buffer) -> None:
        call("cuMemsetD8Async", buffer.address, 0, buffer.size, self.stream)

    def copy(self, target: Buffer, source: Buffer) -> None:
        size = min(target.size, source.size)
        call("cuMemcpyDtoDAsync_v2", target.address, source.address, size, self.stream)

    @contextlib.contextmanager
    def capture(self) -> Iterator[Callable[[], None]]:
        """Captures the work of the `with` block, and gives a function that replays it."""
        graph = c_uint64()
        call("cuStreamBeginCapture_v2", self.stream, 0)
        yield lambda: call("cuGraphLaunch", executable, self.stream)
        call("cuStreamEndCapture", self.stream, byref(graph))
        executable = make("cuGraphInstantiateWithFlags", graph, 0)

    def wait(self) -> None:
        call("cuStreamSynchronize", self.stream)

    def mark(self) -> int:
        event = make("cuEventCreate", 0)
        call("cuEventRecord", event, self.stream)
        return event


def milliseconds(start: int, end: int) -> float:
    elapsed = c_float()
    call("cuEventElapsedTime", byref(elapsed), start, end)
    return elapsed.value
