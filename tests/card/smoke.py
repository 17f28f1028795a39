"""Has a framework keep 1 GiB on the GPU and compute on all of it: smoke.py jax|cupy|triton."""

import sys

ARRAYS = 16
COUNT = 16 << 20  # Of 32-bit numbers, so 64 MiB.


def with_jax():
    import jax
    import jax.numpy as jnp

    assert jax.default_backend() == "gpu", "this JAX has no CUDA support"
    arrays = [jnp.full(COUNT, number, jnp.int32) for number in range(ARRAYS)]
    total = jax.jit(lambda array: (array + 1).sum())
    return [int(total(array)) for array in arrays]


def with_cupy():
    import cupy

    arrays = [cupy.full(COUNT, number, cupy.int32) for number in range(ARRAYS)]
    return [int((array + 1).sum()) for array in arrays]


def with_triton():
    import torch
    from triton_kernel import add_one

    arrays = [torch.full([COUNT], n, dtype=torch.int32, device="cuda") for n in range(ARRAYS)]
    for array in arrays:
        add_one[(COUNT // 1024,)](array, BLOCK=1024)
    return [int(array.sum()) for array in arrays]


sums = globals()[f"with_{sys.argv[1]}"]()
print("right" if sums == [(number + 1) * COUNT for number in range(ARRAYS)] else f"wrong: {sums}")
