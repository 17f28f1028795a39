"""Reduced versions of the example jobs die alone and finish under overspill."""

import sys
import unittest

from tests import harness


class Examples(unittest.TestCase):
    def check(self, job):
        script = harness.ROOT / "examples/run_all.py"
        result = harness.run(sys.executable, script, "--small", job, timeout=600)
        self.assertEqual(result.returncode, 0, result.stderr)
        heads, _, row = (
            [cell.strip() for cell in line.split("|")] for line in result.stdout.splitlines()
        )
        cells = dict(zip(heads, row))
        self.assertIn("OutOfMemoryError", cells["Alone"])
        self.assertGreater(float(cells["Spilled"].split()[0]), 0.1)

    def test_sdxl_lora_through_accelerate(self):
        self.check("sdxl-lora")

    def test_sdxl_finetune(self):
        self.check("sdxl-finetune")

    def test_dreambooth(self):
        self.check("dreambooth")

    def test_gpt(self):
        self.check("gpt")

    def test_gpt_on_driver_525(self):
        self.check("gpt-driver-525")
