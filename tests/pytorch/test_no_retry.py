"""Where PyTorch does not ask again after a refusal, overspill must not refuse it."""

import shutil
import tempfile

from tests import harness
from tests.pytorch.runs import TorchCase, release

SURVIVED = {"errors": 0, "intact": True, "used": True}


class PrivatePools(TorchCase):
    def setUp(self):
        if release() < (2, 5):
            self.skipTest("this PyTorch has no use_mem_pool")

    def test_a_refusal_is_retried_or_the_cure_is_named(self):
        if release() > (2, 12):
            result = self.run_overspill("private_pool")
            self.assertEqual(self.findings(result), SURVIVED)
            self.assertNotIn("OVERSPILL_KEEP_CACHE", result.stderr)
        else:
            result = self.run_overspill("private_pool_without_a_second_try")
            self.assertIn("OutOfMemoryError", result.stderr)
            self.assertEqual(result.stderr.count("OVERSPILL_KEEP_CACHE=1"), 1, result.stderr)

    def test_the_cure_works(self):
        found, _ = self.overspill("private_pool", {"OVERSPILL_KEEP_CACHE": "1"})
        self.assertEqual(found, SURVIVED)

    def test_the_warm_up_of_compiled_graphs_is_never_refused(self):
        with tempfile.TemporaryDirectory() as folder:
            triton = shutil.copy(harness.BUILD / "sim/libnccl.so.2", f"{folder}/libtriton.so")
            found, _ = self.overspill("compiled_graph_warm_up", {"TRITON_STAND_IN": triton})
        self.assertEqual(found, SURVIVED)


class NoCache(TorchCase):
    def test_a_job_without_a_cache_is_never_refused(self):
        found, summary = self.overspill("data_loader", {"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"})
        self.assertTrue(found["intact"])
        self.assertEqual(summary["cache_refusals"], 0)
