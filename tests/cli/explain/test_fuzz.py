"""A quick, seeded run of the fuzz target. For libFuzzer, see docs/contributing.md."""

import unittest

from tests.cli.explain.logs import CASES
from tests.cli.explain.mutate import mutations, replay

LOGS = [log.encode() for log, _ in CASES.values()]


class Fuzz(unittest.TestCase):
    def test_damaged_logs(self):
        replay(self, "fuzz_explain", mutations(LOGS, 3000))

    def test_a_message_across_the_edge_of_a_batch(self):
        log = CASES["async cap"][0].replace(" ", " \x1b[1m").encode()
        starts = range(64_000, 69_500, 61)
        replay(self, "fuzz_explain", [b"x" * start + log + b"y" * 70_000 for start in starts])
