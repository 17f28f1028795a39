"""Placement never changes results: training that spills equals training that does not."""

import json
import math
import sys
import tempfile
import unittest
from pathlib import Path

from tests import harness
from tests.card import needs

HERE = Path(__file__).parent
LEFT_FREE = 1536 * harness.MIB  # Room for a context and less than half of the job.


class Runs:
    """The runs to compare. tests/pytorch also makes them on the simulator."""

    python = sys.executable

    def finished(self, result):
        self.assertEqual(result.returncode, 0, result.stderr)
        return json.loads(result.stdout.splitlines()[-1])

    def uncapped(self, kind):
        result = harness.alone(self.python, HERE / "train.py", kind, gpus="8G", timeout=600)
        if "OutOfMemoryError" in result.stderr:
            self.skipTest("the card has too little free memory for the uncapped run")
        return self.finished(result)

    def spilled(self, kind, *options, prefix=(), env=None):
        command = [self.python, HERE / "train.py", kind]
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "summary.json")
            words = [*prefix, harness.OVERSPILL, "--summary", path, *options, "--", *command]
            outcome = self.finished(harness.alone(*words, gpus="8G", env=env, timeout=900))
            summary = json.loads(path.read_text())
        self.assertGreater(summary["peak_spilled_bytes"], 512 * harness.MIB)
        return outcome

    def beside_a_full_card(self, kind):
        return self.spilled(kind, prefix=[self.python, HERE / "beside.py", LEFT_FREE])


class BitForBit(Runs):
    kind = ""
    reference = None

    def expected(self):
        if not self.reference:
            first = self.uncapped(self.kind)
            losses = [float.fromhex(loss) for loss in first["losses"]]
            self.assertTrue(all(0 < loss < math.inf for loss in losses), losses)
            self.assertEqual(
                self.uncapped(self.kind), first, "two runs differ even without overspill"
            )
            type(self).reference = first
        return self.reference

    def test_under_a_cap(self):
        for policy in ("spill", "stage", "auto"):
            with self.subTest(policy=policy):
                outcome = self.spilled(self.kind, "--vram", "1G", "--policy", policy)
                self.assertEqual(outcome, self.expected())

    def test_under_a_cap_with_other_allocators(self):
        for allocator in ("expandable_segments:True", "backend:cudaMallocAsync"):
            with self.subTest(allocator=allocator):
                env = {"PYTORCH_CUDA_ALLOC_CONF": allocator}
                self.assertEqual(self.spilled(self.kind, "--vram", "1G", env=env), self.expected())

    def test_beside_a_full_card(self):
        self.assertEqual(self.beside_a_full_card(self.kind), self.expected())


@needs.card_and("torch", "transformers")
class FullFineTune(BitForBit, unittest.TestCase):
    kind = "full"


@needs.card_and("torch", "transformers", "peft")
class Lora(BitForBit, unittest.TestCase):
    kind = "lora"
