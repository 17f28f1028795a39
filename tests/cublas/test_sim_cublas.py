"""The simulator's cuBLAS computes what the documentation says, and costs what was reported."""

import sys

from tests import harness
from tests.cublas import support


@support.needs_cublas
class Arithmetic(support.StageTest):
    def test_small_products_match_plain_python(self):
        result = self.alone([sys.executable, "-m", "tests.cublas.exact_products"])
        self.assertGreater(int(result.stdout), 100)


@harness.simulator_only
class Clock(support.StageTest):
    def test_the_reported_fp32_product(self):
        """8.5 ms in VRAM and 411 ms in host RAM, on a laptop that copies about 10 GB/s."""
        command, sim = (
            support.job("cubed", 4096, "F32"),
            ["--link-speed", "10.5", "--set", "kernel-link=100"],
        )
        in_vram = float(self.alone(command, sim=sim).stdout.split()[0])
        spilled = float(self.overspill(command, policy="spill", sim=sim).stdout.split()[0])
        self.assertAlmostEqual(in_vram / 8.5, 1, delta=0.05)
        self.assertAlmostEqual(spilled / 411, 1, delta=0.05)


@harness.simulator_only
class Reach(support.StageTest):
    def test_a_product_may_reach_past_a_small_matrix(self):
        command = support.job("at_the_very_end")
        self.alone(command)
        result = harness.alone(*command, sim=["--set", "tma-reach=128K"], cwd=harness.ROOT)
        self.assertRegex(result.stderr, "broken rule: .* not mapped")
