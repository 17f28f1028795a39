"""Other projects' own tests of CUDA must end the same way alone and under overspill.

Each suite runs three times: alone, under overspill, and under overspill on a card that is already
full. On the simulator many tests fail all three times, because its kernels compute nothing.
"""

import sys
from collections import Counter

from tests.real import supplies
from tests.real.jobs.each_test import read_outcomes
from tests.real.programs import JOBS, Program


class Peers(Program):
    card = "2G"

    def compare(self, python, arguments, least_passed, may_differ=(), may_differ_when_full=()):
        """The last two map the name of a test to the reason why it may differ."""

        def outcomes(start, *options):
            path = self.folder / "outcomes.jsonl"
            self.assert_succeeded(start(python, JOBS / "each_test.py", path, *options, *arguments))
            return read_outcomes(path)

        def differences(found, allowed):
            self.assertEqual(found.keys(), alone.keys())
            differing = [test for test in alone if found[test] != alone[test]]
            return [
                f"{test}: {alone[test]} alone, {found[test]} under overspill"
                for test in differing
                if test.rpartition("::")[2] not in allowed
            ]

        self.maxDiff = None
        alone = outcomes(self.alone)
        counts = Counter(alone.values())
        print(dict(counts), end=" ", file=sys.stderr)
        self.assertGreaterEqual(counts["passed"], least_passed)
        with self.subTest("on an empty card"):
            self.assertEqual(differences(outcomes(self.overspill), may_differ), [])
        with self.subTest("on a full card"):
            found = outcomes(self.overspill, "--full-card")
            self.assertEqual(differences(found, [*may_differ, *may_differ_when_full]), [])

    def test_numba_cuda(self):
        numba = supplies.packages("numba")
        python = supplies.python("numba", numba, supplies.packages("pytest"), supplies.common())
        self.compare(python, [JOBS / "numba_tests.py"], 100)

    def test_cuda_bindings(self):
        bindings = supplies.packages("cuda-python")
        python = supplies.python(
            "bindings", bindings, supplies.packages("pytest"), supplies.common()
        )
        self.env = {"LD_LIBRARY_PATH": str(bindings / "nvidia/cuda_nvrtc/lib")}
        names = ("cuda", "cudart", "interoperability", "kernelParams")
        self.compare(python, [bindings / f"cuda/tests/test_{name}.py" for name in names], 30)
