"""The GitHub workflow splits .ci/run over several runners, and must leave no step out."""

import re
import unittest

from tests.harness import ROOT


class Workflow(unittest.TestCase):
    def test_runs_every_step(self):
        steps = re.findall(r"^step_(\w+)\(", (ROOT / ".ci/run").read_text(), re.MULTILINE)
        groups = re.search(r"steps: \[(.*)\]", (ROOT / ".github/workflows/ci.yml").read_text())
        self.assertCountEqual(re.findall(r"\w+", groups[1]), steps)
