"""Other frameworks compute the right sums over memory that is mostly spilled."""

import sys
import unittest
from pathlib import Path

from tests import harness
from tests.card import needs

SMOKE = Path(__file__).with_name("smoke.py")


class Smoke(unittest.TestCase):
    def check(self, framework, options=(), env=None):
        options = ["--vram", "256M", "--ram", "3G", *options]
        result = harness.overspill(
            sys.executable, SMOKE, framework, options=options, env=env, timeout=300
        )
        self.assertEqual((result.returncode, result.stdout), (0, "right\n"), result.stderr)
        self.assertGreaterEqual(result.summary["peak_spilled_bytes"], 768 * harness.MIB)

    @needs.card_and("jax", "jax_plugins")
    def test_jax(self):
        self.check("jax", ["--advertise"], {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"})

    @needs.card_and("cupy")
    def test_cupy(self):
        self.check("cupy")

    @needs.card_and("torch", "triton")
    def test_triton(self):
        self.check("triton")
