"""coqui's XTTS fine-tune, from its mel spectrograms through to a checkpoint."""

import subprocess

from tests import harness
from tests.harness import GIB
from tests.real import supplies
from tests.real.programs import JOBS, Program


class XTTS(Program):
    card = "12G"
    env = {"HF_HUB_OFFLINE": "1", "USE_HUB_KERNELS": "NO", "TRAINER_TELEMETRY": "0"}

    def test_an_epoch_and_its_checkpoint(self):
        subprocess.run([harness.ROOT / "scripts/setup", "ffmpeg"], check=True)
        layers = supplies.packages("xtts"), supplies.pytorch(), supplies.common()
        self.assert_rescued(supplies.python("xtts", *layers), JOBS / "xtts.py")
        (checkpoint,) = self.folder.glob("run/training/GPT_XTTS_FT*/best_model.pth")
        self.assertGreater(checkpoint.stat().st_size, 5 * GIB)
