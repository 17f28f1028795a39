"""Holds arrays in JAX, computes with some and checks that none has changed: jax_arrays.py MIB"""

import sys

import jax
import numpy as np

SIDE = 2048  # 16 MiB of floats.


def marked(number):
    return np.eye(SIDE, dtype=np.float32) * (number + 1)


@jax.jit
def layer(x, weight):
    return jax.nn.softmax(jax.nn.relu(x @ weight))


assert jax.default_backend() == "gpu"
weights = [jax.device_put(marked(number)) for number in range(int(sys.argv[1]) // 16)]
x = jax.device_put(np.ones((256, SIDE), np.float32))
for _ in range(20):
    for weight in weights[-4:]:
        x = layer(x, weight).block_until_ready()
wrong = [number for number, each in enumerate(weights) if not np.array_equal(each, marked(number))]
sys.exit(f"these arrays changed: {wrong}" if wrong else 0)
