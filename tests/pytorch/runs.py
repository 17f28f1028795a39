"""Runs real PyTorch on the simulator; `make torch` installs it."""

import json
import os
import unittest
from pathlib import Path

from tests import harness

# `make test-torch TORCH=VERSION` sets this.
CHOSEN = os.environ.get("TEST_TORCH")
BIN = harness.BUILD / (f"torch-{CHOSEN}" if CHOSEN else "torch") / "bin"
PYTHON = BIN / "python"
SCENARIOS = Path(__file__).with_name("scenarios.py")
TIME_LIMIT = 240


class TorchCase(unittest.TestCase):
    allocator = ""

    def how(self, env=None):
        env = {"PYTORCH_CUDA_ALLOC_CONF": self.allocator, **(env or {})}
        return {"env": env, "timeout": TIME_LIMIT}

    def findings(self, result):
        self.assertEqual(result.returncode, 0, result.stderr)
        return json.loads(result.stdout)

    def alone(self, scenario, **machine):
        return harness.alone(PYTHON, SCENARIOS, scenario, **machine, **self.how())

    def overspill(self, scenario, env=None, **machine):
        """Returns what the scenario found, and overspill's summary."""
        result = harness.overspill(PYTHON, SCENARIOS, scenario, **machine, **self.how(env))
        return self.findings(result), result.summary
