"""The PyTorch layer streams Adam's state with the same bits, or stands aside and says why."""

import json
import tempfile
import unittest
from pathlib import Path

from tests import harness
from tests.harness import MIB
from tests.pytorch.runs import PYTHON

JOBS = Path(__file__).with_name("streaming") / "jobs.py"
TIME_LIMIT = 900
# The model and its gradients fit in the first. Its state does too in the second.
TIGHT, ROOMY = "60M", "176M"

STREAMED = """first_step foreach fused plain amsgrad layouts scaled scaled_fused whole_loop
    two_optimizers side_stream ddp accelerate resumed""".split()  # noqa: SIM905
ASIDE = {
    "subclass": "is a subclass",
    "future_version": "does not know PyTorch 3.0.0",
    "aliased": "share memory",
    "captured": "captur",
    "failed_creation": "broken on purpose",
    "failed_fetch": "broken on purpose",
    "failed_return": "broken on purpose",
}


@harness.simulator_only
class Case(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = cls.enterClassContext(tempfile.TemporaryDirectory())

    @classmethod
    def run_cases(cls, cases, card=None, options=(), sim=(), allocator="", exact=True):
        """Under overspill if a card is given."""
        command = (PYTHON, *(["-m", "simexec"] if exact else []), JOBS, cls.folder, *cases)
        env = {"PYTORCH_CUDA_ALLOC_CONF": allocator}
        how = {"gpus": "4G", "sim": ["--ram", "32G", *sim], "env": env, "timeout": TIME_LIMIT}
        if card:
            result = harness.overspill(*command, options=["--vram", card, *options], **how)
        else:
            result = harness.alone(*command, **how)
        assert result.returncode == 0, result.stderr
        result.cases = json.loads(result.stdout.splitlines()[-1])
        return result


class SameBits(Case):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        # This run comes first, so it saves the checkpoint that the other loads.
        cls.tight = cls.run_cases([*STREAMED, *ASIDE], TIGHT)
        cls.wanted = cls.run_cases([*STREAMED, *ASIDE, "moves"]).cases

    def check(self, result, case):
        got, wanted = result.cases[case], self.wanted[case]
        self.assertEqual((got["bits"], got.get("same")), (wanted["bits"], wanted.get("same")))
        return got

    def check_streamed(self, result, cases):
        for case in cases:
            with self.subTest(case):
                got = self.check(result, case)
                self.assertIsNone(got["reason"])
                self.assertGreater(got["streamed"], 12 * MIB)

    def test_every_form_and_loop(self):
        self.check_streamed(self.tight, STREAMED)
        self.assertRegex(self.tight.stderr, r"[\d.]+ [MG]iB of optimizer state streamed")

    def test_the_first_step_is_streamed_before_anything_has_spilled(self):
        self.assertEqual(self.tight.cases["first_step"]["spilled_before"], 0)

    def test_it_stands_aside(self):
        for case, reason in ASIDE.items():
            with self.subTest(case):
                self.assertIn(reason, self.check(self.tight, case)["reason"])

    def test_the_summary_says_why(self):
        self.assertIn("Mine\x1b is a subclass", self.tight.summary["layer_stood_aside"])
        self.assertIn("not always streamed: Mine\\x1b is a subclass", self.tight.stderr)

    def test_state_leaves_and_comes_home(self):
        for driver in ("13.0", "12.0"):
            with self.subTest(driver):
                result = self.run_cases(["moves"], ROOMY, sim=["--driver", driver])
                got = self.check(result, "moves")
                self.assertEqual((got["history"][0], got["history"][-1]), (0, 0))
                self.assertGreater(max(got["history"]), 12 * MIB)
                self.assertLess(got["spilled_after"], 12 * MIB)

    def test_other_allocators(self):
        for allocator in ("expandable_segments:True", "backend:cudaMallocAsync"):
            result = self.run_cases(["foreach"], "40M", allocator=allocator)
            self.check_streamed(result, ["foreach"])


class Untouched(Case):
    def test_a_job_that_fits(self):
        summary = self.run_cases(["foreach", "subclass"], "400M", exact=False).summary
        found = [summary[name] for name in ("peak_spilled_bytes", "layer_stood_aside")]
        self.assertEqual(found, [0, None])

    def test_what_simexec_cannot_run(self):
        cases = self.run_cases(["foreach", "sparse", "compiled"], TIGHT, exact=False).cases
        self.assertIn("sparse", cases["sparse"]["reason"])
        self.assertIn("compiled", cases["compiled"]["reason"])
