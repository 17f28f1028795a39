"""The CUDA driver and cuBLAS through ctypes, as much as the staging jobs need."""

import ctypes
import dataclasses
import struct
from ctypes import byref, c_int, c_int64, c_size_t, c_uint64, c_void_p

MIB = 1 << 20
N, T, C = range(3)
COMPUTE_16F, COMPUTE_32F, COMPUTE_64F, COMPUTE_32I = 64, 68, 70, 72
INVALID_VALUE, NOT_SUPPORTED = 7, 15


@dataclasses.dataclass(frozen=True)
class Type:
    code: int  # cudaDataType
    letter: str  # for struct; "bf" is the upper half of an "f"
    parts: int = 1

    @property
    def size(self):
        return self.parts * (2 if self.letter == "bf" else struct.calcsize(self.letter))

    def pack(self, values):
        if self.parts == 2:
            values = [part for value in values for part in (value.real, value.imag)]
        if self.letter == "bf":
            return b"".join(struct.pack("f", value)[2:] for value in values)
        if self.letter in "bi":
            values = [int(value) for value in values]
        return struct.pack(f"{len(values)}{self.letter}", *values)


F16, BF16, F32, F64 = Type(2, "e"), Type(14, "bf"), Type(0, "f"), Type(1, "d")
C32, C64, I8, I32 = Type(4, "f", 2), Type(5, "d", 2), Type(3, "b"), Type(10, "i")


@dataclasses.dataclass
class Matrix:
    """As it is stored: `lines` runs of `length` elements."""

    address: int
    type: Type
    length: int
    lines: int
    ld: int = 0
    stride: int = 0
    row_major: bool = False

    def __post_init__(self):
        self.ld = self.ld or self.length

    def runs(self, batch=1):
        """The address and size of each run."""
        size = self.type.size
        for index in range(batch):
            for line in range(self.lines):
                start = index * self.stride + line * self.ld
                yield self.address + start * size, self.length * size

    @property
    def shape(self):
        return (self.lines, self.length) if self.row_major else (self.length, self.lines)


@dataclasses.dataclass
class Product:
    a: Matrix
    b: Matrix
    c: Matrix
    d: Matrix = None  # only for cublasLtMatmul
    call: str = "cublasGemmEx"
    transa: int = N
    transb: int = N
    batch: int = 1
    alpha: complex = 1
    beta: complex = 0
    scale: Type = F32
    compute: int = COMPUTE_32F
    scalars_at: int = 0  # a device address, to pass alpha and beta through
    attributes: dict = dataclasses.field(default_factory=dict)  # of the cuBLASLt operation


def open_library(name, majors=(13, 12, 11)):
    for major in majors:
        try:
            return ctypes.CDLL(f"lib{name}.so.{major}"), major
        except OSError:
            continue
    raise OSError(f"there is no lib{name}")


def check(status):
    assert status == 0, f"status {status}"


class Gpu:
    def __init__(self):
        self.cu = ctypes.CDLL("libcuda.so.1")
        self.call("cuInit", 0)
        self.start()

    def start(self):
        self.call("cuCtxSetCurrent", self.create("cuDevicePrimaryCtxRetain", 0))

    def call(self, name, *args):
        status = getattr(self.cu, name)(*args)
        assert status == 0, f"{name} gave {status}"

    def create(self, name, *args):
        result = c_void_p()
        self.call(name, byref(result), *args)
        return result

    def allocate(self, size):
        return self.create("cuMemAlloc_v2", c_size_t(size)).value

    def stream(self):
        return self.create("cuStreamCreate", 1)

    def write(self, address, data):
        self.call("cuMemcpyHtoD_v2", c_uint64(address), data, c_size_t(len(data)))
        # A copy from pageable memory may return early, and our streams do not wait for this one.
        self.call("cuStreamSynchronize", None)

    def read(self, address, size):
        data = ctypes.create_string_buffer(size)
        self.call("cuMemcpyDtoH_v2", data, c_uint64(address), c_size_t(size))
        return data.raw

    def free_bytes(self):
        free, total = c_size_t(), c_size_t()
        self.call("cuMemGetInfo_v2", byref(free), byref(total))
        return free.value

    def milliseconds(self, work):
        start, end = (self.create("cuEventCreate", 0) for _ in range(2))
        self.call("cuEventRecord", start, None)
        work()
        self.call("cuEventRecord", end, None)
        self.call("cuEventSynchronize", end)
        elapsed = ctypes.c_float()
        self.call("cuEventElapsedTime", byref(elapsed), start, end)
        return elapsed.value


class Blas:
    def __init__(self, gpu, majors=(13, 12, 11)):
        self.gpu = gpu
        self.blas, self.major = open_library("cublas", majors)
        self.lt, _ = open_library("cublasLt", [self.major])
        self.handle, self.lt_handle = c_void_p(), c_void_p()
        check(self.blas.cublasCreate_v2(byref(self.handle)))
        check(self.lt.cublasLtCreate(byref(self.lt_handle)))

    def run(self, p, stream=None):
        """Submits a product, and returns cuBLAS's status."""
        scalars = [p.scale.pack([value]) for value in (p.alpha, p.beta)]
        if p.scalars_at:
            self.gpu.write(p.scalars_at, b"".join(each.ljust(16, b"\0") for each in scalars))
            scalars = [c_void_p(p.scalars_at), c_void_p(p.scalars_at + 16)]
        if p.call == "cublasLtMatmul":
            return self.run_lt(p, *scalars, stream)
        check(self.blas.cublasSetStream_v2(self.handle, stream))
        check(self.blas.cublasSetPointerMode_v2(self.handle, bool(p.scalars_at)))
        size = c_int64 if p.call.endswith("_64") else c_int
        strided = "Strided" in p.call

        def given(matrix):
            typed = [matrix.type.code] * ("Ex" in p.call)
            stride = [c_int64(matrix.stride)] * strided
            return [c_void_p(matrix.address), *typed, size(matrix.ld), *stride]

        shape = [size(each) for each in (*p.c.shape, p.a.shape[p.transa == N])]
        last = [size(p.batch)] * (strided or "Batched" in p.call)
        last += [p.compute, -1] * p.call.startswith("cublasGemm")
        operands = [scalars[0], *given(p.a), *given(p.b), scalars[1], *given(p.c)]
        function = getattr(self.blas, p.call)
        return function(self.handle, p.transa, p.transb, *shape, *operands, *last)

    def layout(self, matrix, batch):
        layout = c_void_p()
        sizes = [c_int64(each) for each in (*matrix.shape, matrix.ld)]
        check(self.lt.cublasLtMatrixLayoutCreate(byref(layout), matrix.type.code, *sizes))
        values = {1: c_int(matrix.row_major), 5: c_int(batch), 6: c_int64(matrix.stride)}
        self.set(self.lt.cublasLtMatrixLayoutSetAttribute, layout, values)
        return layout

    @staticmethod
    def set(setter, descriptor, values):
        for attribute, value in values.items():
            check(setter(descriptor, attribute, byref(value), c_size_t(ctypes.sizeof(value))))

    def run_lt(self, p, alpha, beta, stream):
        operation = c_void_p()
        check(self.lt.cublasLtMatmulDescCreate(byref(operation), p.compute, p.scale.code))
        values = {2: c_int(bool(p.scalars_at)), 3: c_int(p.transa), 4: c_int(p.transb)}
        self.set(self.lt.cublasLtMatmulDescSetAttribute, operation, {**values, **p.attributes})
        a, b, c, d = (
            (c_void_p(m.address), self.layout(m, p.batch)) for m in (p.a, p.b, p.c, p.d or p.c)
        )
        if not p.d:
            d = c
        no_algorithm_or_workspace = None, None, c_size_t(0)
        return self.lt.cublasLtMatmul(
            self.lt_handle,
            operation,
            alpha,
            *a,
            *b,
            beta,
            *c,
            *d,
            *no_algorithm_or_workspace,
            stream,
        )
