"""Vulkan programs, whose shaders really run on the simulated card: ncnn, vkcube and llama.cpp."""

import subprocess
import tempfile
from pathlib import Path

from tests import harness
from tests.real import supplies
from tests.real.programs import JOBS
from tests.vulkan.support import RealProgramCase

# conda-forge's CPU build is also its Vulkan build.
LLAMA = "llama.cpp=9222=cpu_mkl*"


def python():
    return supplies.python("vulkan", supplies.packages("vulkan"))


class Vulkan(RealProgramCase):
    @classmethod
    def setUpClass(cls):
        subprocess.run(
            [harness.ROOT / "scripts/setup", "test", "vulkan-tools", "xvfb", "xauth"], check=True
        )

    def test_ncnn(self):
        self.assert_rescued(python(), JOBS / "ncnn_convolutions.py", card="24M")

    def test_vkcube(self):
        self.assert_rescued("xvfb-run", "--auto-servernum", "vkcube", "--c", "5", card="256K")

    def test_llama_cpp_with_a_model_larger_than_the_card(self):
        llama = supplies.conda("llama-vulkan", [LLAMA]) / "bin/llama-completion"
        with tempfile.TemporaryDirectory() as folder:
            model = Path(folder, "model.gguf")
            subprocess.run([python(), JOBS / "random_gguf.py", model], check=True)
            words = [
                "-m",
                model,
                "-ngl",
                "99",
                "-fit",
                "off",
                "-c",
                "256",
                "-b",
                "16",
                "--no-warmup",
            ]
            words += ["-p", "word1", "-n", "4", "--temp", "0"]
            result = self.assert_rescued(
                llama, *words, card="16M", options=["--advertise"], timeout=600
            )
        self.assertRegex(result.stdout, r" word\d+")
