"""A Jupyter kernel that rests lends its VRAM to a training, and gets it back when it works."""

import json

from tests import harness
from tests.real import supplies
from tests.real.programs import JOBS, Program


class Notebook(Program):
    card = "4G"

    def test_it_rests_beside_a_training(self):
        layers = supplies.pytorch(), supplies.common(), supplies.packages("jupyter")
        job = JOBS / "notebook_and_training.py"
        env = {"JUPYTER_DATA_DIR": str(self.folder), "IPYTHONDIR": str(self.folder)}
        result = self.alone(
            supplies.python("jupyter", *layers), job, harness.OVERSPILL, 4096, env=env
        )
        output = self.assert_succeeded(result).output
        self.assertEqual(
            json.loads(output.rpartition("seen:")[2].splitlines()[0]),
            {
                "notebook at first": 0,
                "training": 0,
                "notebook lent": True,
                "training's status": 0,
                "notebook at work": 0,
                "notebook intact": True,
            },
        )
