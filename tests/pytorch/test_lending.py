"""PyTorch's processes make room for each other. tests/real has a notebook beside a training."""

from pathlib import Path

from tests import harness
from tests.harness import MIB
from tests.pytorch.runs import PYTHON, TorchCase


class Lending(TorchCase):
    def test_a_parent_that_overflows_the_card_spawns_a_cuda_worker(self):
        # With no reserve, the worker's context fits only if the parent gives way.
        job = Path(__file__).with_name("worker_job.py")
        result = harness.overspill(PYTHON, job, gpus="2G", options=["--reserve", "0"], **self.how())
        self.assertEqual(self.findings(result), {"worker_read": True, "parent_read": True})
        self.assertGreater(result.summary["peak_spilled_bytes"], 512 * MIB)
        self.assertGreater(result.summary["lent_bytes"], 0)
