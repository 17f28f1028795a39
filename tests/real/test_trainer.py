"""transformers' Trainer on GPT-2, with data loader workers, a checkpoint and a resumed run."""

from tests.real import supplies
from tests.real.programs import JOBS, Program


class Trainer(Program):
    card = "6G"
    env = {"HF_HUB_OFFLINE": "1", "USE_HUB_KERNELS": "NO"}

    def test_save_and_resume(self):
        job = [
            supplies.python("plain", supplies.pytorch(), supplies.common()),
            JOBS / "gpt2_trainer.py",
        ]
        self.assertIn("ran steps [1, 2, 3]", self.assert_rescued(*job, 3).output)
        self.assertIn("ran steps [4, 5, 6]", self.assert_finishes(*job, 6).output)
