"""--policy overlap: a product never sees a stale copy, and only a hidden write stops a job."""

import os
import re
import sys

from tests import harness
from tests.cublas import support
from tests.cuda.support import single_threaded

# The smallest ring takes nearly all of it, so the weights spill.
SMALL_CARD = ["--vram", "34M"]
FAULTS_AS_ON_A_CARD = ["--set", "faults=sticky"]
WARM_UP = 4
# TEST_SEEDS=N runs more.
SEEDS = range(int(os.environ.get("TEST_SEEDS", "2")))


def job(layout, *events):
    return [sys.executable, "-m", "tests.cublas.frozen_jobs", layout, WARM_UP, *events]


@harness.simulator_only
@single_threaded
class Ahead(support.StageTest):
    def check(self, layout, *events):
        """Each event met a sealed weight, and the results are those of the job alone."""
        command = job(layout, *events)
        result = self.overspill(command, SMALL_CARD, "overlap")
        self.assertEqual(result.stdout, self.alone(command).stdout)
        self.assertGreater(result.summary["prefetched_bytes"], 16 * harness.MIB)
        self.assertEqual(
            re.findall(r"access changed by (\w+)", result.stderr),
            [event for event in events if str(event).isidentifier()],
        )

    def test_ordinary_writes(self):
        events = ["update", "average", "merge", "load", "copy_on_another_stream", "replace"]
        self.check("separate", *events, "broadcast")

    def test_an_old_copy_is_not_used_once_its_weight_is_frozen_again(self):
        """So few weights are left that the ring never needs the old copies' room."""
        self.check("separate", "keep=5", 1, "update", "load", 7)

    def test_a_flat_buffer(self):
        self.check("flat", "update_all", WARM_UP, "write_value")

    def test_a_graph(self):
        self.check("separate", "graph")

    def test_the_programs_own_mappings(self):
        self.check("mapped", "ask_access", "replace", "alias")

    def test_a_weight_that_another_process_can_write_is_never_sealed_again(self):
        command = job("separate", "keep=5", 1, "share", 2 * WARM_UP, "write_from_afar")
        result = self.overspill(command, SMALL_CARD, "overlap")
        self.assertEqual(result.stdout, self.alone(command).stdout)
        self.assertIn("access changed by share", result.stderr)

    def run_loosely(self, command, *sim):
        options = ["--policy", "overlap", *SMALL_CARD]
        return harness.overspill(*command, options=options, gpus="2G", sim=sim, cwd=harness.ROOT)

    def test_random_jobs_are_right_or_stop_loudly(self):
        stops = 0
        for seed in SEEDS:
            with self.subTest(seed=seed):
                command = job(["separate", "mapped", "flat"][seed % 3], f"seed={seed}")
                result = self.run_loosely(command, *FAULTS_AS_ON_A_CARD)
                right = self.alone(command).stdout
                if result.returncode:
                    stops += 1
                    self.assertIn("run it again with --policy auto", result.stderr)
                    self.assertIn("gave 700", result.stderr)
                    right = right[: len(result.stdout)]
                self.assertEqual(result.stdout, right)
        self.assertGreater(stops, 0)

    def test_a_driver_that_ignores_read_only_gets_auto(self):
        result = self.run_loosely(job("separate"), "--set", "read-only=ignored")
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertIn("--policy overlap acts as auto", result.stderr)
        self.assertEqual(result.summary["gpus"][0]["policy"], "auto")
        self.assertEqual(result.summary["prefetched_bytes"], 0)
