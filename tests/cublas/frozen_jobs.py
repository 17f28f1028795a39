"""Jobs whose weights look frozen and are then written. Each prints a checksum for every step.

usage: python -m tests.cublas.frozen_jobs LAYOUT EVENT...

A step multiplies by each weight, forward and then backward. An EVENT is a method of Model, which
is followed by a step; a number of plain steps; `keep=N` to go on with only the last N weights; or
`seed=N` for events drawn at random.
"""

import ctypes
import random
import struct
import subprocess
import sys
import zlib
from ctypes import byref, c_size_t, c_uint32, c_uint64, c_void_p

from tests.cublas import gpu as g
from tests.cublas.gpu import MIB, Matrix, Product

# Together they are more than the smallest ring holds. The widest type has the fewest elements.
COUNT, ROWS, COLUMNS, SIZE = 20, 256, 512, 2 * MIB
RESULT = ROWS * g.C64.size
ONE = 0x3FF00000  # As both halves of a double, about 1.
READ_WRITE = 3

Run = ctypes.CFUNCTYPE(None, c_void_p, c_void_p, c_void_p)


class Kernel(ctypes.Structure):
    """struct simgpu_kernel"""

    _fields_ = [
        ("name", ctypes.c_char_p),
        ("params", ctypes.POINTER(c_uint32)),
        ("param_count", c_uint32),
        ("local_bytes", c_uint32),
        ("run", Run),
        ("user", c_void_p),
        ("ready", c_void_p),
    ]


class IpcHandle(ctypes.Structure):
    _fields_ = [("bytes", ctypes.c_ubyte * 64)]


class Model:
    def __init__(self, layout):
        self.gpu = g.Gpu()
        self.blas = g.Blas(self.gpu)
        self.rng = random.Random(0)
        self.layout, self.stream, self.turn = layout, self.gpu.stream(), 0
        self.module = self.gpu.create("cuModuleLoadData", b".version 7.0\n.target sm_50\n")
        self.input, self.results, self.spare = (self.gpu.allocate(SIZE) for _ in range(3))
        self.handles = {}
        self.weights = getattr(self, "lay_out_" + layout)()
        for address in (self.input, *self.weights):
            self.fill(address)
        self.gpu.call("cuMemsetD32Async", c_uint64(self.spare), 1, c_size_t(1024), self.stream)
        self.hidden = Run(self.write_by_table)
        for name in (b"by_table", b"ncclDevKernel_Broadcast"):
            kernel = Kernel(name, (c_uint32 * 2)(0, 8), 1, 0, self.hidden)
            self.gpu.cu.simgpu_register_kernel(byref(kernel))

    def lay_out_separate(self):
        return [self.gpu.allocate(SIZE) for _ in range(COUNT)]

    def lay_out_flat(self):
        start = self.gpu.allocate(COUNT * SIZE)
        return [start + i * SIZE for i in range(COUNT)]

    def lay_out_mapped(self):
        """As PyTorch's expandable segments: one handle after another."""
        start = self.reserve(COUNT * SIZE)
        return [self.map_new(start + i * SIZE) for i in range(COUNT)]

    def reserve(self, size):
        none = c_uint64(0)
        return self.gpu.create("cuMemAddressReserve", c_size_t(size), none, none, none).value

    def map_new(self, address):
        on_card = struct.pack("4i16x", 1, 0, 1, 0)
        self.handles[address] = self.gpu.create("cuMemCreate", c_size_t(SIZE), on_card, c_uint64(0))
        return self.map(address, self.handles[address])

    def map(self, address, handle):
        where, none = (c_uint64(address), c_size_t(SIZE)), c_uint64(0)
        self.gpu.call("cuMemMap", *where, none, handle, none)
        self.gpu.call("cuMemSetAccess", *where, struct.pack("3i", 1, 0, READ_WRITE), c_size_t(1))
        return address

    def fill(self, address):
        value = ONE + self.rng.randrange(1 << 16)
        self.gpu.call(
            "cuMemsetD32Async", c_uint64(address), value, c_size_t(SIZE // 4), self.stream
        )

    def launch(self, name, *words):
        function = self.gpu.create("cuModuleGetFunction", self.module, name)
        values = [c_uint64(word) for word in words]
        arguments = (c_void_p * len(values))(*map(ctypes.addressof, values))
        self.gpu.call("cuLaunchKernel", function, 1, 1, 1, 1, 1, 1, 0, self.stream, arguments, None)

    def multiply(self, a, b, c, **how):
        product = Product(a, b, c, call="cublasZgemm_v2", scale=g.C64, **how)
        g.check(self.blas.run(product, self.stream))

    def wait(self):
        self.gpu.call("cuStreamSynchronize", self.stream)

    def submit(self, order):
        vector = Matrix(self.input, g.C64, COLUMNS, 1)
        for i, weight in enumerate(order):
            result = Matrix(self.results + i * RESULT, g.C64, ROWS, 1)
            self.multiply(Matrix(weight, g.C64, ROWS, COLUMNS), vector, result)

    def show(self):
        self.wait()
        print(zlib.crc32(self.gpu.read(self.results, 2 * COUNT * RESULT)), flush=True)

    def step(self):
        self.submit(self.weights + self.weights[::-1])
        self.show()

    def victim(self):
        """Each in turn, from the last: those are the ones that spilled."""
        self.turn += 1
        return self.weights[-1 - (self.turn - 1) % COUNT]

    def write_by_table(self, work, arguments, _):
        index = c_uint64.from_address(arguments).value
        word = c_uint64((ONE + 7 + index) << 32)
        self.gpu.cu.simgpu_write(
            c_void_p(work), c_uint64(self.weights[index]), byref(word), c_size_t(8)
        )

    # The events

    def update(self):
        """An optimizer's step: after accumulating gradients, or on a layer that was unfrozen."""
        self.launch(b"add_u32", self.victim() + SIZE - 4096, self.spare, 1024)

    def average(self):
        """An EMA only reads, but its arguments do not say so."""
        self.launch(b"add_u32", self.results + MIB, self.victim(), 1024)

    def merge(self):
        up, down = Matrix(self.input, g.C64, ROWS, 1), Matrix(self.input, g.C64, 1, COLUMNS)
        self.multiply(up, down, Matrix(self.victim(), g.C64, ROWS, COLUMNS), beta=1)

    def load(self):
        self.gpu.write(self.victim() + 4096, struct.pack("d", self.rng.random()))

    def copy_on_another_stream(self):
        other, size = self.gpu.stream(), c_size_t(SIZE)
        to = c_uint64(self.victim())
        self.gpu.call("cuMemcpyDtoDAsync_v2", to, c_uint64(self.input), size, other)
        self.gpu.call("cuStreamSynchronize", other)

    def update_all(self):
        """One kernel for a flat buffer, which names only its start. The last page changes."""
        size = COUNT * SIZE
        terms = self.gpu.allocate(size)
        self.gpu.write(terms + size - 4096, bytes([1, 0, 0, 0] * 1024))
        self.launch(b"add_u32", self.weights[0], terms, size // 4)
        self.wait()
        self.gpu.call("cuMemFree_v2", c_uint64(terms))

    def broadcast(self):
        self.launch(b"ncclDevKernel_Broadcast", self.weights.index(self.victim()))

    def graph(self):
        graph = c_void_p()
        self.gpu.call("cuStreamBeginCapture_v2", self.stream, 0)
        self.update()
        self.gpu.call("cuStreamEndCapture", self.stream, byref(graph))
        runnable = self.gpu.create("cuGraphInstantiateWithFlags", graph, c_uint64(0))
        for _ in range(4):
            self.step()
        self.gpu.call("cuGraphLaunch", runnable, self.stream)

    def write_value(self):
        word = c_uint64(self.victim() + 4)
        self.gpu.call("cuStreamWriteValue32_v2", self.stream, word, ONE + self.turn, 0)

    def replace(self):
        """Frees a weight whose fetch may be under way, and gets a new one, often at its address."""
        self.submit(self.weights[:4])
        self.wait()
        old = self.victim()
        if self.layout == "mapped":
            self.gpu.call("cuMemUnmap", c_uint64(old), c_size_t(SIZE))
            self.gpu.call("cuMemRelease", self.handles[old])
            new = self.map_new(old)
        else:
            self.gpu.call("cuMemFree_v2", c_uint64(old))
            new = self.weights[self.weights.index(old)] = self.gpu.allocate(SIZE)
        self.fill(new)

    def alias(self):
        self.fill(self.map(self.reserve(SIZE), self.handles[self.victim()]))

    def share(self):
        self.shared = IpcHandle()
        self.gpu.call("cuIpcGetMemHandle", byref(self.shared), c_uint64(self.victim()))
        self.write_from_afar()

    def write_from_afar(self):
        """Another process writes the shared weight, with no call in this one."""
        words = ["afar", bytes(self.shared).hex(), str(ONE + self.rng.randrange(1 << 16))]
        subprocess.run([sys.executable, "-m", __spec__.name, *words], check=True)

    def ask_access(self):
        flags, card = c_uint64(), struct.pack("2i", 1, 0)
        self.gpu.call("cuMemGetAccess", byref(flags), card, c_uint64(self.victim()))
        print(flags.value)

    def change_stream(self):
        self.stream = self.gpu.stream()

    def shuffle(self):
        self.submit(self.rng.sample(self.weights, COUNT))
        self.show()

    def hidden_write(self):
        self.launch(b"by_table", self.weights.index(self.victim()))

    def happen(self, event):
        """Says on standard error whether the event made anyone change a mapping's access."""
        before = self.gpu.cu.simgpu_calls(b"cuMemSetAccess")
        getattr(self, event)()
        if self.gpu.cu.simgpu_calls(b"cuMemSetAccess") > before:
            print("access changed by", event, file=sys.stderr)
        self.step()

    def at_random(self, seed):
        rng = random.Random(seed)
        events = ["update", "average", "merge", "load", "copy_on_another_stream", "shuffle"]
        events += ["change_stream", "update_all" if self.layout == "flat" else "replace"]
        drawn = [rng.choice(events) for _ in range(6)]
        drawn.insert(rng.randrange(3, 6), "hidden_write")
        for event in drawn:
            self.turn = rng.randrange(COUNT)
            self.happen(event)


def fill_shared(handle, value):
    gpu, address = g.Gpu(), c_uint64()
    handle = IpcHandle.from_buffer_copy(bytes.fromhex(handle))
    gpu.call("cuIpcOpenMemHandle_v2", byref(address), handle, 1)
    gpu.call("cuMemsetD32_v2", address, int(value), c_size_t(SIZE // 4))
    gpu.call("cuCtxSynchronize")
    gpu.call("cuIpcCloseMemHandle", address)


def main(layout, *events):
    model = Model(layout)
    for event in events:
        if event.isdigit():
            for _ in range(int(event)):
                model.step()
        elif event.startswith("keep="):
            model.weights = model.weights[-int(event.partition("=")[2]) :]
        elif event.startswith("seed="):
            model.at_random(int(event.partition("=")[2]))
        else:
            model.happen(event)


if __name__ == "__main__":
    if sys.argv[1] == "afar":
        fill_shared(*sys.argv[2:])
    else:
        main(*sys.argv[1:])
