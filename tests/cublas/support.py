import sys
import unittest

from tests import harness

# Less than any of the jobs' allocations, so that all of them spill.
ALL_SPILLED = ["--vram", "1M"]


def _card_lacks_cublas():
    probe = "from tests.cublas import gpu; gpu.open_library('cublas')"
    return harness.ON_CARD and harness.run(sys.executable, "-c", probe, cwd=harness.ROOT).returncode


needs_cublas = unittest.skipIf(_card_lacks_cublas(), "cuBLAS is not on the library path")


def job(name, *arguments):
    return [sys.executable, "-m", "tests.cublas.jobs", name, *arguments]


class StageTest(unittest.TestCase):
    def alone(self, command, **how):
        result = harness.alone(*command, cwd=harness.ROOT, **{"gpus": "2G", **how})
        self.assertEqual(result.returncode, 0, result.stderr)
        return result

    def overspill(self, command, options=ALL_SPILLED, policy="stage", **how):
        options = ["--policy", policy, *options]
        how = {"gpus": "2G", **how}
        result = harness.overspill(*command, options=options, cwd=harness.ROOT, **how)
        self.assertEqual(result.returncode, 0, result.stderr)
        return result

    def staged_bytes(self, command, options=ALL_SPILLED, policy="stage", **how):
        """Checks that a command prints what it prints alone."""
        result = self.overspill(command, options, policy, **how)
        self.assertEqual(result.stdout, self.alone(command, **how).stdout)
        self.assertTrue(result.stdout)
        return result.summary["staged_bytes"]
