"""Under --policy overlap, saved activations go to RAM and back, and gradients keep their bits."""

import json
import unittest
from pathlib import Path

from tests import harness
from tests.harness import MIB
from tests.pytorch.runs import PYTHON

JOBS = Path(__file__).with_name("activations") / "jobs.py"
TRAVELLING = """plain fast_link retained double_backward checkpointed own_hooks own_function
    written_later changed_in_place functional threads with_optimizer""".split()  # noqa: SIM905
ASIDE = {
    "failed_send": "broken on purpose",
    "failed_fetch": "broken on purpose",
    "side_stream": "streams of its own",
    "captured": "streams of its own",
}
EXACT = ["first", *TRAVELLING, "read_early", *ASIDE]


def run_cases(cases, options=None):
    """On a big card without overspill, unless options are given."""
    command = (PYTHON, "-m", "simexec", JOBS, *cases)
    env = {"CUBLAS_WORKSPACE_CONFIG": ":16:8"}  # The usual workspace alone would fill the card.
    how = {"gpus": "4G", "sim": ["--ram", "32G"], "env": env, "timeout": 900}
    if options:
        result = harness.overspill(*command, options=options, **how)
    else:
        result = harness.alone(*command, **how)
    assert result.returncode == 0, result.stderr
    result.cases = {}
    for line in result.stdout.splitlines():
        result.cases.update(json.loads(line))
    return result


@harness.simulator_only
class SameBits(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.wanted = run_cases(EXACT).cases
        cls.tight = run_cases([*EXACT, "compiled"], ["--policy", "overlap", "--vram", "12M"])

    def check(self, case):
        got = self.tight.cases[case]
        self.assertEqual(got["same"], self.wanted[case]["same"])
        return got

    def test_nothing_travels_until_the_job_has_spilled(self):
        self.assertEqual(self.check("first")["fetched"], 0)

    def test_they_travel_in_every_kind_of_pass(self):
        for case in TRAVELLING:
            with self.subTest(case):
                got = self.check(case)
                self.assertEqual(got["reason"], "")
                self.assertGreater(got["fetched"], MIB)
        self.assertGreater(self.tight.summary["prefetched_bytes"], 40 * MIB)
        self.assertGreater(self.tight.summary["streamed_bytes"], MIB)

    def test_a_change_in_place_is_still_an_error(self):
        _, errors = self.check("changed_in_place")["same"]
        self.assertEqual(["modified by an inplace" in each for each in errors], [True, True])

    def test_one_that_is_read_early_returns_and_is_freed_with_its_graph(self):
        got = self.check("read_early")
        self.assertGreater(got["fetched"], 0)
        self.assertIs(got["same"][1][1], True)

    def test_it_stands_aside_and_says_why(self):
        for case, reason in ASIDE.items():
            with self.subTest(case):
                self.assertIn(reason, self.check(case)["reason"])
        self.assertIn("will not travel: the job uses torch.compile", self.tight.stderr)

    def test_what_has_left_returns_after_it_stands_aside(self):
        self.assertGreater(self.check("side_stream")["fetched"], MIB)
