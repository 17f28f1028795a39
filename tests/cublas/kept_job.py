"""Products with more weights than fit. Prints how much of three other things is in RAM in the end:
an operand that is too large to stage, a workspace and a bias. They are allocated last."""

import ctypes
import json
from ctypes import c_int, c_size_t, c_uint64, c_void_p

from tests.cublas import gpu as g
from tests.cublas.gpu import MIB, Matrix, Product

SIDE, TOKENS = 4096, 576
SIZES = {"large": 288 * MIB, "workspace": 32 * MIB, "bias": 2 * MIB}

gpu = g.Gpu()
blas = g.Blas(gpu)
x, y = gpu.allocate(8 * MIB), gpu.allocate(48 * MIB)
weights = [gpu.allocate(32 * MIB) for _ in range(24)]
others = {name: gpu.allocate(size) for name, size in SIZES.items()}

matmul = blas.lt.cublasLtMatmul
workspace = c_void_p(others["workspace"]), c_size_t(SIZES["workspace"])
blas.lt.cublasLtMatmul = lambda *given: matmul(*given[:-3], *workspace, given[-1])
with_bias = {7: c_int(4), 8: c_void_p(others["bias"])}


def multiply(weight, rows, **how):
    shapes = [(weight, rows, SIDE), (x, SIDE, TOKENS), (y, rows, TOKENS)]
    g.check(blas.run(Product(*(Matrix(at, g.BF16, *shape) for at, *shape in shapes), **how)))


for _ in range(12):
    for weight in weights:
        multiply(weight, SIDE, call="cublasLtMatmul", attributes=with_bias)
    multiply(others["large"], SIZES["large"] // 2 // SIDE)
    gpu.call("cuCtxSynchronize")

spilled = ctypes.CDLL(None).overspill_spilled_bytes
print(json.dumps({name: spilled(c_uint64(others[name]), c_size_t(SIZES[name])) for name in SIZES}))
