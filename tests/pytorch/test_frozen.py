"""Under --policy overlap, PyTorch's ordinary writes to frozen weights give the same bits."""

import unittest

from tests import harness
from tests.pytorch.test_results import ENV, SCRIPTS, SIMEXEC, TIME_LIMIT, findings


@harness.simulator_only
class FrozenWeights(unittest.TestCase):
    def test_merging_loading_and_unfreezing(self):
        command = (*SIMEXEC, SCRIPTS / "frozen.py")
        how = {"gpus": "8G", "env": ENV, "timeout": TIME_LIMIT}
        result = harness.overspill(
            *command, options=["--policy", "overlap", "--vram", "34M"], **how
        )
        self.assertEqual(findings(result), findings(harness.alone(*command, **how)))
        self.assertGreater(result.summary["prefetched_bytes"], 8 * harness.MIB)
