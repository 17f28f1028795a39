"""Staging changes no byte: not in the output, and not around it."""

import os
import sys

from tests import harness
from tests.cublas import random_products, support

SEED = int(os.environ.get("TEST_SEED", 1))
COUNT = 600 if harness.ON_CARD else 12 if harness.SANITIZER else 60


@support.needs_cublas
class RandomProducts(support.StageTest):
    def test_staged_products_give_the_same_bytes(self):
        command = [sys.executable, "-m", "tests.cublas.random_products", SEED, COUNT]
        expected = self.alone(command, timeout=120).stdout.splitlines()
        # Real cuBLAS turns down some layouts, and then overspill must too.
        computed = [line for line in expected if line.split()[2] == "0"]
        self.assertGreaterEqual(len(computed), COUNT / 2 if harness.ON_CARD else COUNT)

        half = ["--vram", random_products.ARENA // 2]
        machines = [[]] if harness.ON_CARD else [[], ["--driver", "12.0"]]
        for sim in machines:
            with self.subTest(sim=sim, seed=SEED):
                result = self.overspill(command, half, sim=sim, timeout=120)
                self.assertEqual(result.stdout.splitlines(), expected)
                self.assertGreater(result.summary["staged_bytes"], COUNT * 100_000)
