"""Loads the libraries built from client.c, and multiplies with each.

usage: python -m tests.cublas.clients private|global|tail NAME...
"""

import ctypes
import sys
from ctypes import byref, c_float, c_void_p

from tests import harness
from tests.cublas import gpu as g
from tests.cublas import jobs

how, *names = sys.argv[1:]
mode = ctypes.RTLD_GLOBAL if how == "global" else ctypes.RTLD_LOCAL
clients = [ctypes.CDLL(harness.PROGRAMS / f"libstage_client{name}.so", mode) for name in names]
job = jobs.Job()
for client in clients:
    product = job.product()
    a, b, c = (c_void_p(each.address) for each in (product.a, product.b, product.c))
    if how == "tail":
        handle, side = c_void_p(), jobs.SIDE
        g.check(client.cublasCreate_v2(byref(handle)))
        operands = byref(c_float(1)), a, side, b, side, byref(c_float(0)), c, side
        g.check(client.client_tail_call(handle, g.N, g.N, side, side, side, *operands))
    else:
        g.check(client.client_multiply(a, b, c))
    job.show(product.a, product.c)
