"""Whole jobs under --policy auto: what moves, and where the traffic ends up. No timing."""

import json
import sys
import unittest

from tests import harness

SIZE = 640  # MiB, on a card of 512
CARD = 512 * harness.MIB
OVERFLOW = SIZE * harness.MIB - CARD
SETTLED = 10
CHANGED = 20 + SETTLED


class Placement(unittest.TestCase):
    def run_job(self, name, steady=SETTLED, steps=4, options=("--vram", CARD), sim=()):
        job = ["-m", "bench.jobs.synthetic", name, SIZE, steady + steps, steady]
        result = harness.overspill(
            sys.executable, *job, options=options, gpus="2G", sim=sim, cwd=harness.ROOT
        )
        self.assertEqual(result.returncode, 0, result.stderr)
        chunks = json.loads(result.stdout)["chunks"]
        result.moved = result.summary["migrated_bytes"]
        # The simulator's own tally of the bytes that a steady step read from host RAM.
        result.crossed = sum(spilled for _, _, spilled in chunks) / steps
        return result

    def test_a_job_that_fits_moves_nothing(self):
        result = self.run_job("skewed", options=())
        self.assertEqual((result.moved, result.summary["peak_spilled_bytes"]), (0, 0))

    def test_hot_data_comes_home_once(self):
        result = self.run_job("skewed", steps=60)
        self.assertEqual(result.moved, 2 * OVERFLOW)
        self.assertLessEqual(result.summary["peak_vram_bytes"], CARD)
        self.assertLessEqual(result.summary["peak_spilled_bytes"], OVERFLOW + 32 * harness.MIB)

    def test_nothing_moves_under_stage(self):
        self.assertEqual(
            self.run_job("skewed", options=("--vram", CARD, "--policy=stage")).moved, 0
        )

    def test_uniform_access_moves_nothing(self):
        self.assertEqual(self.run_job("uniform", steps=60).moved, 0)

    def test_random_access_hardly_moves(self):
        self.assertLessEqual(self.run_job("scattered", steps=200).moved, 200 * OVERFLOW / 100)

    def test_a_change_of_what_is_hot_is_followed_once(self):
        self.assertEqual(self.run_job("shift", CHANGED, steps=60).moved, 4 * OVERFLOW)

    def test_room_is_kept_for_buffers_that_come_and_go(self):
        for name in ("churn", "ordered_churn"):
            with self.subTest(name):
                # One swap at most, and no more once the buffers have been seen to recur.
                moved = self.run_job(name, steps=40).moved
                self.assertTrue(OVERFLOW <= moved <= 2 * OVERFLOW, moved)

    @harness.simulator_only
    def test_only_cold_data_stays_out_however_the_job_names_its_memory(self):
        # An addition both reads and writes its target.
        for name in ("skewed", "frozen", "pool", "mapped", "copies", "graph"):
            with self.subTest(name):
                crossed = self.run_job(name).crossed / (2 if name == "mapped" else 1)
                self.assertGreater(crossed, 0)
                self.assertLessEqual(crossed, OVERFLOW + 32 * harness.MIB)

    def test_a_job_that_never_waits_is_served(self):
        self.assertEqual(self.run_job("unsynchronised", 0, steps=40).moved, 2 * OVERFLOW)

    @harness.simulator_only
    def test_hot_data_is_home_after_a_change_or_a_peak(self):
        for name in ("shift", "peak"):
            with self.subTest(name):
                self.assertEqual(self.run_job(name, CHANGED).crossed, OVERFLOW)

    @harness.simulator_only
    def test_everything_comes_home_when_a_neighbour_leaves(self):
        result = self.run_job("neighbour", CHANGED, options=())
        self.assertGreater(result.summary["peak_spilled_bytes"], 0)
        self.assertEqual(result.crossed, 0)

    def test_a_full_ram_budget_stops_moves_but_not_the_job(self):
        result = self.run_job("skewed", options=("--vram", CARD, "--ram", OVERFLOW))
        self.assertEqual(result.summary["peak_spilled_bytes"], OVERFLOW)
