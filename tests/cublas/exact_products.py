"""Compares products of small whole numbers, which no order of addition rounds, with Python's.

Prints how many it checked.
"""

import itertools
import random

from tests.cublas import gpu as g
from tests.cublas.random_products import CALLS

M, N, K, BATCH, PAD = 8, 4, 12, 2, 4
gpu = g.Gpu()
blas = g.Blas(gpu)
rng = random.Random(0)
arena = gpu.allocate(g.MIB)


def upload(slot, kind, rows, cols, row_major):
    length, lines = (cols, rows) if row_major else (rows, cols)
    ld = length + PAD
    matrix = g.Matrix(arena + (slot << 16), kind, length, lines, ld, ld * lines, row_major)
    unit = 1j if kind.parts == 2 else 0
    values = [rng.randint(-2, 2) + unit * rng.randint(-2, 2) for _ in range(BATCH * matrix.stride)]
    gpu.write(matrix.address, kind.pack(values))
    return matrix, values


def place(matrix, index, row, col):
    return index * matrix.stride + (
        row * matrix.ld + col if matrix.row_major else col * matrix.ld + row
    )


def element(matrix, values, operation, index, row, col):
    value = values[place(matrix, index, *((col, row) if operation else (row, col)))]
    return value.conjugate() if operation == g.C else value


def check(call, types, transa, transb, row_major):
    kind, output, scale, compute = types
    batch = BATCH if "Strided" in call or "Lt" in call else 1
    a = upload(0, kind, *((K, M) if transa else (M, K)), row_major)
    b = upload(1, kind, *((N, K) if transb else (K, N)), row_major)
    c, expected = upload(2, output, M, N, row_major)
    status = blas.run(
        g.Product(a[0], b[0], c, None, call, transa, transb, batch, 2, 3, scale, compute)
    )
    if status in (g.NOT_SUPPORTED, 8):  # A real card lacks some combinations.
        return False
    g.check(status)
    for index, row, col in itertools.product(range(batch), range(M), range(N)):
        terms = (
            element(*a, transa, index, row, i) * element(*b, transb, index, i, col)
            for i in range(K)
        )
        at = place(c, index, row, col)
        expected[at] = 2 * sum(terms) + 3 * expected[at]
    right = output.pack(expected)
    got = gpu.read(c.address, len(right))
    # Whole numbers leave only the sign of a zero open.
    width = output.size // output.parts
    minus_zero = bytes(width - 1) + b"\x80"
    parts = (got[at : at + width] for at in range(0, len(got), width))
    assert b"".join(bytes(width) if part == minus_zero else part for part in parts) == right, (
        call,
        types,
        transa,
        transb,
    )
    return True


print(
    sum(
        check(call, types, transa, transb, row_major)
        for call, choices in CALLS.items()
        for types in choices
        for transa, transb in [(g.N, g.N), (g.T, g.N), (g.N, g.T), (g.C, g.C)]
        for row_major in [False, True][: 1 + ("Lt" in call)]
    )
)
