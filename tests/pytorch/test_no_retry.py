"""Where PyTorch does not ask again after a refusal, overspill must not refuse it."""

import shutil
import tempfile

from tests import harness
from tests.pytorch.runs import PYTHON, SCENARIOS, TorchCase

SURVIVED = {"errors": 0, "intact": True, "used": True}


class NoRetry(TorchCase):
    def test_a_private_pool_is_refused_once_and_the_cure_is_named(self):
        result = harness.overspill(PYTHON, SCENARIOS, "private_pool", **self.how())
        self.assertEqual(self.findings(result), {**SURVIVED, "errors": 1})
        self.assertEqual(result.stderr.count("OVERSPILL_KEEP_CACHE=1"), 1, result.stderr)

    def test_the_cure_works(self):
        found, _ = self.overspill("private_pool", {"OVERSPILL_KEEP_CACHE": "1"})
        self.assertEqual(found, SURVIVED)

    def test_the_warm_up_of_compiled_graphs_is_never_refused(self):
        with tempfile.TemporaryDirectory() as folder:
            triton = shutil.copy(harness.BUILD / "sim/libnccl.so.2", f"{folder}/libtriton.so")
            found, _ = self.overspill("compiled_graph_warm_up", {"TRITON_STAND_IN": triton})
        self.assertEqual(found, SURVIVED)

    def test_a_job_without_a_cache_is_never_refused(self):
        found, summary = self.overspill("data_loader", {"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"})
        self.assertTrue(found["intact"])
        self.assertEqual(summary["cache_refusals"], 0)
