"""The training runs of `make gpu-check` finish and spill. Only a card can compare their results."""

import unittest

from tests.card import test_training
from tests.pytorch.runs import PYTHON


class OnTheSimulator(test_training.Runs, unittest.TestCase):
    python = PYTHON

    def test_under_a_cap(self):
        self.assertEqual(len(self.spilled("lora", "--vram", "1G")["losses"]), 8)

    def test_beside_a_full_card(self):
        self.assertEqual(len(self.beside_a_full_card("full")["losses"]), 8)
