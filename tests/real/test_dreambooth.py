"""diffusers' DreamBooth script fine-tunes all of Stable Diffusion 1.5's UNet."""

from tests.harness import GIB
from tests.real import supplies
from tests.real.programs import JOBS, Program

JOB = """
    --pretrained_model_name_or_path sd15 --instance_data_dir images --instance_prompt sks
    --output_dir out --resolution 512 --train_batch_size 1 --max_train_steps 4
"""


def script():
    folder, commit = "examples/dreambooth", "58eb52c0803ea9af3abec60841c2a093bdf1f951"
    return supplies.source("huggingface/diffusers", commit, folder) / folder / "train_dreambooth.py"


class DreamBooth(Program):
    env = {"HF_HUB_OFFLINE": "1"}

    def train(self, *options):
        python = supplies.python("vision", supplies.vision(), supplies.pytorch(), supplies.common())
        self.prepare(python, JOBS / "blank_sd15.py")
        self.assert_rescued(
            python.with_name("accelerate"), "launch", script(), *JOB.split(), *options
        )
        saved = self.folder / "out/unet/diffusion_pytorch_model.safetensors"
        self.assertGreater(saved.stat().st_size, 3 * GIB)

    def test_adamw(self):
        self.train()

    def test_8bit_adam_on_a_pc_with_16_gb(self):
        self.ram = "16G"
        self.train("--use_8bit_adam")
