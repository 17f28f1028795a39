"""overspill in front of torchrun and accelerate, as in docs/recipes.md."""

import socket
import tempfile
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests import harness
from tests.harness import MIB

TOOLS = harness.BUILD / "torch/bin"
JOB = Path(__file__).with_name("distributed_job.py")


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


@harness.simulator_only
class Launchers(unittest.TestCase):
    def assert_rescued(self, result, answer):
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertIn(f"finished with [{answer}]", result.stdout)
        self.assertGreater(result.summary["peak_spilled_bytes"], 512 * MIB)

    def test_torchrun_on_two_nodes(self):
        """Each node is a simulated machine with a card, a budget and a summary of its own."""
        meeting = ["--master-addr=127.0.0.1", f"--master-port={free_port()}"]

        def node(rank):
            place = ["--nnodes=2", f"--node-rank={rank}", "--local-addr=127.0.0.1"]
            command = [TOOLS / "torchrun", *place, *meeting, JOB, "torchrun"]
            env = {"GLOO_SOCKET_IFNAME": "lo"}
            return harness.overspill(*command, options=["--ram", "1500M"], env=env, timeout=180)

        with ThreadPoolExecutor() as nodes:
            for result in nodes.map(node, range(2)):
                self.assert_rescued(result, 21 + 21)

    def test_accelerate_launch(self):
        command = [TOOLS / "accelerate", "launch", "--num_processes=1", JOB, "accelerate"]
        with tempfile.TemporaryDirectory() as no_config:
            how = {"env": {"HF_HOME": no_config, "HF_HUB_OFFLINE": "1"}, "timeout": 180}
            self.assertIn("OutOfMemoryError", harness.alone(*command, **how).stderr)
            self.assert_rescued(harness.overspill(*command, **how), 21)
