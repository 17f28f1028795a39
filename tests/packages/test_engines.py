"""An installed overspill under the programs that start jobs for people: Jupyter and Ray."""

import json
import os
import unittest
from pathlib import Path

from tests import harness
from tests.harness import MIB
from tests.packages.support import WORK, environment, must, package

HERE = Path(__file__).parent
# ray_cluster.py keeps this version off the network. Read a newer one's start-up before moving on.
RAY = "ray==2.61.0"


class Engines(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.programs = environment("engines", package("wheel"), "ipykernel", RAY) / "bin"
        cls.env = {
            "HOME": str(WORK),
            "PYTHONDONTWRITEBYTECODE": "",  # each of Ray's many processes would compile it anew
            "RAY_raylet_start_wait_time_s": "120",
            "JUPYTER_DATA_DIR": str(WORK / "jupyter"),
            "RAY_TMPDIR": str(WORK),
            "PYTHONPATH": str(WORK),
        }

    def drive(self, script, *words, **variables):
        env = {**self.env, **variables}
        python = self.programs / "python"
        output = must(python, HERE / script, *words, start=harness.alone, env=env, timeout=300)
        return json.loads(output.splitlines()[-1])

    def test_jupyter_kernel(self):
        must(self.programs / "overspill", "kernel", "install", "--", "--ram", "2G", env=self.env)
        expected = {
            "job": "verified",
            "spilled": "True",
            "interrupt": "interrupted once",
            "old kernel ended": True,
            "job after restart": "verified",
            "kernel ended with its server": True,
        }
        self.assertEqual(self.drive("notebook.py", "overspill"), expected)

    def test_ray_workers(self):
        seen = self.drive("ray_cluster.py", PATH=f"{self.programs}:{os.environ['PATH']}")
        for name in ("alone", "small budget"):
            self.assertEqual(seen[name]["outcome"], "cuMemAlloc_v2: out of memory", name)
        for name in ("py_executable", "env_vars"):
            self.assertEqual(seen[name]["outcome"], "verified", name)
            self.assertGreater(seen[name]["peak_spilled_bytes"], 640 * MIB, name)
