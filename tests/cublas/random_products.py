"""Runs seeded random products, checks the bytes around each output, and prints its checksum.

usage: python -m tests.cublas.random_products SEED COUNT
"""

import dataclasses
import functools
import random
import sys
import zlib

from tests.cublas import gpu as g
from tests.cublas.gpu import MIB, Matrix, Product

# Each operand lies somewhere in a window of its own. The test puts the first half of the arena in
# VRAM and the rest in RAM, so one window spans the border.
WINDOW, WINDOWS = 4 * MIB, 7
ARENA = WINDOW * (WINDOWS + 1)
MARGIN = 4096

# Input, output, scale and compute types.
HALF = g.F16, g.F16, g.F16, g.COMPUTE_16F
SINGLE = g.F32, g.F32, g.F32, g.COMPUTE_32F
DOUBLE = g.F64, g.F64, g.F64, g.COMPUTE_64F
COMPLEX = g.C32, g.C32, g.C32, g.COMPUTE_32F
DOUBLE_COMPLEX = g.C64, g.C64, g.C64, g.COMPUTE_64F
MIXED = [(a, c, g.F32, g.COMPUTE_32F) for a in (g.F16, g.BF16) for c in (a, g.F32)]
ANY = [HALF, SINGLE, DOUBLE, COMPLEX, *MIXED, (g.I8, g.I32, g.I32, g.COMPUTE_32I)]
CALLS = {
    "cublasHgemm": [HALF],
    "cublasSgemm_v2": [SINGLE],
    "cublasDgemm_v2": [DOUBLE],
    "cublasCgemm_v2": [COMPLEX],
    "cublasZgemm_v2": [DOUBLE_COMPLEX],
    "cublasCgemm3m": [COMPLEX],
    "cublasZgemm3m": [DOUBLE_COMPLEX],
    "cublasHgemmStridedBatched": [HALF],
    "cublasSgemmStridedBatched": [SINGLE],
    "cublasDgemmStridedBatched": [DOUBLE],
    "cublasCgemmStridedBatched": [COMPLEX],
    "cublasZgemmStridedBatched": [DOUBLE_COMPLEX],
    "cublasCgemm3mStridedBatched": [COMPLEX],
    "cublasSgemmEx": [SINGLE, *MIXED],
    "cublasCgemmEx": [COMPLEX],
    "cublasCgemm3mEx": [COMPLEX],
    "cublasGemmEx": ANY,
    "cublasGemmStridedBatchedEx": ANY,
    "cublasLtMatmul": ANY,
}
FAVOURITES = ["cublasLtMatmul"] * 4 + ["cublasGemmStridedBatchedEx"] * 2 + ["cublasGemmEx"]


@functools.lru_cache(None)
def numbers(kind):
    """Bytes to cut operands from. Their period is a prime, so no two lines are alike."""
    rng = random.Random(kind.code)
    draw = functools.partial(rng.uniform, -2, 2)
    values = [complex(draw(), draw()) if kind.parts == 2 else draw() for _ in range(10007)]
    return kind.pack(values) * (WINDOW // (10007 * kind.size) + 2)


def fill(gpu, rng, kind, start, size):
    skip = rng.randrange(10007) * kind.size
    data = numbers(kind)[skip : skip + size]
    gpu.write(start, data)
    return data


def extent(matrix, batch):
    """From the first byte to past the last."""
    size = matrix.type.size
    shift = (batch - 1) * matrix.stride * size
    span = ((matrix.lines - 1) * matrix.ld + matrix.length) * size
    return matrix.address + min(shift, 0), matrix.address + max(shift, 0) + span


def random_matrix(rng, window, kind, shape, batch, unit, is_input, row_major):
    length, lines = reversed(shape) if row_major else shape
    ld = length + rng.choice([0, 0, 1, 3, 16, 40]) * unit
    whole = ld * lines
    strides = [whole, whole, whole + unit * rng.randrange(1, 99), -whole, "heads"]
    stride = rng.choice(strides + [0, 0, ld] * is_input)
    if stride == "heads":
        ld, stride = ld * batch, ld
    matrix = Matrix(0, kind, length, lines, ld, stride, row_major)
    low, high = extent(matrix, batch)
    room = WINDOW - 2 * MARGIN - (high - low) - 256
    if room <= 0:
        return None
    # The middle is where the border is.
    start = min(max(WINDOW // 2 - MARGIN - rng.randrange(high - low), 0), room) // 256 * 256
    misalignment = rng.choice([0, 0, 1, 2, 8, 16]) * unit * kind.size % 256
    matrix.address = window + MARGIN + start + misalignment - low
    return matrix


def random_product(rng, call, arena):
    kind, output, scale, compute = rng.choice(CALLS[call])
    is_lt = call == "cublasLtMatmul"
    batch = rng.choice([1, 2, 3]) if is_lt or "Strided" in call else 1
    unit = 4 if kind == g.I8 else 1  # cuBLAS wants integer matrices aligned
    # Large enough to be worth staging, but for one product in five.
    least = {1: 300, 2: 260, 4: 200}.get(kind.size, 140)
    m, n, k = (rng.randrange(least, least + 50) // unit * unit for _ in range(3))
    if rng.random() < 0.2:
        m, n, k = (rng.choice([size, 4, 32, 128]) for size in (m, n, k))
    operations = [g.N, g.T] + [g.C] * (kind.parts == 2)
    transa, transb = (g.T, g.N) if kind == g.I8 else rng.choices(operations, k=2)
    row_major = is_lt and kind != g.I8 and rng.random() < 0.3
    windows = [arena + WINDOW // 2 + WINDOW * each for each in rng.sample(range(1, WINDOWS), 4)]
    shapes = [(k, m) if transa else (m, k), (n, k) if transb else (k, n), (m, n), (m, n)]
    a, b, c, d = (
        random_matrix(rng, window, each, shape, batch, unit, index < 2, row_major)
        for index, (window, each, shape) in enumerate(
            zip(windows, [kind] * 2 + [output] * 2, shapes)
        )
    )
    if not (a and b and c and d):
        return random_product(rng, call, arena)
    if a.shape == b.shape:
        b = a
    product = Product(a, b, c, None, call, transa, transb, batch, scale=scale, compute=compute)
    product.alpha, product.beta = (
        (1, rng.choice([0, 1]))
        if kind == g.I8
        else (rng.choice([1, -0.5]), rng.choice([0, 0, 1, 0.25]))
    )
    product.scalars_at = rng.choice([0, 0, arena, arena + ARENA - 256])
    return dataclasses.replace(product, d=d) if is_lt and rng.random() < 0.5 else product


def run(gpu, blas, rng, product):
    before = {}
    for matrix in filter(None, (product.a, product.b, product.c, product.d)):
        low, high = extent(matrix, product.batch)
        start = low - MARGIN
        before[start] = fill(gpu, rng, matrix.type, start, high + MARGIN - start)
    stream = rng.choice([None, gpu.stream(), g.c_void_p(2)])
    status = blas.run(product, stream)
    gpu.call("cuStreamSynchronize", stream)

    output = product.d or product.c
    checksum = 0
    for start, old in before.items():
        new = bytearray(gpu.read(start, len(old)))
        if status == 0 and start < output.address < start + len(old):
            for address, size in output.runs(product.batch):
                run = slice(address - start, address - start + size)
                checksum = zlib.crc32(new[run], checksum)
                new[run] = old[run]
        assert new == old, f"bytes outside the output changed in {product}"
    return status, checksum


def main(seed, count):
    gpu = g.Gpu()
    arena = gpu.allocate(ARENA)
    blas = g.Blas(gpu)
    rng = random.Random(seed)
    for number in range(count):
        call = list(CALLS)[number // 2 % len(CALLS)] if number % 2 else rng.choice(FAVOURITES)
        product = random_product(rng, call, arena)
        if call != "cublasLtMatmul" and rng.random() < 0.4 and blas.major >= 12:
            product.call += "_64"
        print(number, product.call, *run(gpu, blas, rng, product), flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
