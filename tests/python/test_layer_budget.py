"""How much state the PyTorch layer keeps in RAM."""

import importlib.util
import random
import unittest

from tests.harness import GIB, MIB, ROOT

spec = importlib.util.spec_from_file_location(
    "budget", ROOT / "python/layer/overspill_layer/optimizer/budget.py"
)
budget = importlib.util.module_from_spec(spec)
spec.loader.exec_module(budget)
CARD = 8 * GIB


def moves(needs):
    """How many times state moves in a job with these needs, and how much ends up in RAM."""
    plan, far, count = budget.Budget(), 0, 0
    for need in needs:
        moved = max(plan.close_period(CARD - need + far, CARD), -far)
        if moved:
            plan.note_move(moved > 0)
            far, count = far + moved, count + 1
    return count, far


class Budget(unittest.TestCase):
    def test_a_steady_job_moves_once(self):
        self.assertEqual(moves([10 * GIB] * 100), (1, 2 * GIB + 68 * MIB))

    def test_checkpoints_move_nothing(self):
        self.assertEqual(moves([7 * GIB, 7 * GIB, 20 * GIB] * 30), (0, 0))

    def test_state_comes_home(self):
        self.assertEqual(moves([10 * GIB] * 5 + [7 * GIB] * 4), (2, 0))

    def test_a_job_that_swings_stops_moving(self):
        count, far = moves(([10 * GIB] * 10 + [7 * GIB] * 10) * 50)
        self.assertLessEqual(count, 3)
        self.assertGreater(far, 2 * GIB)

    def test_enough_is_chosen_and_nothing_needless(self):
        generator = random.Random(0)
        for _ in range(500):
            sizes = sorted((generator.randint(1, 100) for _ in range(8)), reverse=True)
            wanted = generator.randint(0, 600)
            chosen = [sizes[index] for index in budget.at_least(sizes, wanted)]
            self.assertGreaterEqual(sum(chosen), min(wanted, sum(sizes)))
            self.assertTrue(all(sum(chosen) - size < wanted for size in chosen))
