"""Small driver-API jobs about waiting and order. Each asserts what a plain driver gives."""

import ctypes
import subprocess
import sys
import threading
import time
from ctypes import byref, c_size_t, c_uint64, c_void_p

MIB = 1 << 20
RELAXED, NOT_READY, SYNC_MEMOPS, RELEASE_THRESHOLD = 2, 600, 6, 4
READER = b""".version 6.0\n.target sm_50\n.address_size 64
.visible .entry read_u32(.param .u64 src, .param .u64 count) { ret; }"""

driver = ctypes.CDLL("libcuda.so.1")


class IpcHandle(ctypes.Structure):
    _fields_ = [("bytes", ctypes.c_ubyte * 64)]


def call(name, *arguments):
    result = getattr(driver, name)(*arguments)
    assert result == 0, f"{name} gave {result}"


def make(name, *arguments, kind=c_void_p):
    made = kind()
    call(name, byref(made), *arguments)
    return made


def use_card(ordinal):
    context = make("cuDevicePrimaryCtxRetain", ordinal)
    call("cuCtxSetCurrent", context)
    return context


def new_stream():
    return make("cuStreamCreate", 1)


def allocate(size=4 * MIB):
    return make("cuMemAlloc_v2", c_size_t(size), kind=c_uint64)


def allocate_in(stream, count):
    size = c_size_t(256 * MIB)
    return [make("cuMemAllocAsync", size, stream, kind=c_uint64) for _ in range(count)]


def stalled_until_set():
    """Queues work that waits for the host to set the returned word to 1."""
    host = make("cuMemHostAlloc", c_size_t(4096), 3)
    word = ctypes.c_uint32.from_address(host.value)
    word.value = 0
    address = make("cuMemHostGetDevicePointer_v2", host, 0, kind=c_uint64)
    call("cuStreamWaitValue32_v2", new_stream(), address, 1, 0)
    return word


def end_capture(stream):
    call("cuStreamEndCapture", stream, byref(c_void_p()))


def pool_after_a_peak():
    pool, stream = make("cuDeviceGetDefaultMemPool", 0), new_stream()
    call("cuMemPoolSetAttribute", pool, RELEASE_THRESHOLD, byref(c_uint64(2**64 - 1)))
    for address in allocate_in(stream, 32):
        call("cuMemFreeAsync", address, stream)
    call("cuStreamSynchronize", stream)
    allocate_in(stream, 20)


def captured_copy_on_another_card():
    use_card(1)
    stream, buffer = new_stream(), allocate()
    host = make("cuMemHostAlloc", c_size_t(4096), 1)
    use_card(0)
    call("cuStreamBeginCapture_v2", stream, RELAXED)
    call("cuMemcpyHtoDAsync_v2", buffer, host, c_size_t(4096), stream)
    end_capture(stream)


def free_while_another_card_captures():
    def capture():
        use_card(1)
        stream = new_stream()
        time.sleep(0.3)
        call("cuStreamBeginCapture_v2", stream, RELAXED)
        end_capture(stream)
        word.value = 1

    buffer, word = allocate(), stalled_until_set()
    threading.Thread(target=capture).start()
    call("cuMemFree_v2", buffer)


def free_while_another_card_is_busy():
    copied, untouched = allocate(), allocate()
    use_card(1)
    call("cuMemcpy", allocate(), copied, c_size_t(4096))
    call("cuCtxSynchronize")
    word = stalled_until_set()
    use_card(0)
    call("cuMemFree_v2", untouched)
    word.value = 1


def stream_wait_after_an_ordered_free():
    stream = new_stream()
    last = allocate_in(stream, 34)[-1]
    word = stalled_until_set()
    call("cuMemFreeAsync", last, stream)
    call("cuStreamSynchronize", stream)
    word.value = 1


def stream_wait_after_a_captured_free():
    stream, buffer = new_stream(), allocate()
    call("cuStreamBeginCapture_v2", stream, RELAXED)
    call("cuMemFree_v2", buffer)
    end_capture(stream)
    word = stalled_until_set()
    call("cuStreamSynchronize", stream)
    word.value = 1


def synchronous_memset():
    buffer = allocate()
    call("cuMemsetD8_v2", buffer, 1, c_size_t(4096))
    assert driver.cuStreamQuery(None) == NOT_READY
    call("cuPointerSetAttribute", byref(ctypes.c_uint(1)), SYNC_MEMOPS, buffer)
    call("cuMemsetD8_v2", buffer, 2, c_size_t(4096))
    call("cuStreamQuery", None)


def peer_access_to_an_import():
    handle = make("cuIpcGetMemHandle", allocate(), kind=IpcHandle)
    subprocess.run([sys.executable, __file__, "read_import", bytes(handle).hex()], check=True)


def read_import(text):
    handle = IpcHandle.from_buffer_copy(bytes.fromhex(text))
    buffer, count = make("cuIpcOpenMemHandle_v2", handle, 1, kind=c_uint64), c_uint64(16)
    owner = use_card(0)
    use_card(1)
    call("cuCtxEnablePeerAccess", owner, 0)
    kernel = make("cuModuleGetFunction", make("cuModuleLoadData", READER), b"read_u32")
    arguments = (c_void_p * 2)(ctypes.addressof(buffer), ctypes.addressof(count))
    call("cuLaunchKernel", kernel, 1, 1, 1, 1, 1, 1, 0, None, arguments, None)
    call("cuCtxSynchronize")


if __name__ == "__main__":
    call("cuInit", 0)
    use_card(0)
    globals()[sys.argv[1]](*sys.argv[2:])
