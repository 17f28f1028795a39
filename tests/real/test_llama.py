"""llama.cpp's server, in conda-forge's CUDA 12 build."""

import re
import sys

from tests import harness
from tests.real import gguf, supplies
from tests.real.programs import JOBS, Program

BUILD = "llama.cpp=7880=cuda129*"
EVERY_LAYER = ["--n-gpu-layers", "999", "--fit", "off"]


class Llama(Program):
    card = "2G"
    sim = ("--driver", "12.9")
    env = {"GGML_NO_BACKTRACE": "1"}

    def server(self, layers):
        if harness.ON_CARD:
            prefix = supplies.conda("llama", [BUILD])
        else:
            supplies.older_runtimes()
            specs = [BUILD, "libstdcxx=15", "libgcc=15"]
            prefix = supplies.conda(
                "llama", specs, dependencies=False, kernels_in="lib/libggml-cuda.so.0"
            )
        gguf.write_llama(self.folder / "model.gguf", layers)
        server = [prefix / "bin/llama-server", "--model", "model.gguf", "--ctx-size", "512"]
        return [sys.executable, JOBS / "llama_completion.py", *server]

    def assert_generates(self, *command):
        self.assertIn("tokens generated: 8", self.assert_rescued(*command).output)

    def test_every_layer_on_a_card_that_is_too_small(self):
        self.assert_generates(*self.server(24), *EVERY_LAYER)

    def test_a_second_model_loads_on_a_full_card(self):
        gguf.write_llama(self.folder / "draft.gguf", 2)
        draft = ["--model-draft", "draft.gguf", "--gpu-layers-draft", "999"]
        self.sim = ("--driver", "12.4")  # It cannot move memory out of the second model's way.
        self.assert_generates(*self.server(24), *EVERY_LAYER, *draft)

    def test_by_default_it_splits_the_layers_as_it_does_alone(self):
        def split(result):
            return re.findall(r"offloaded (\d+)/25 layers", self.assert_succeeded(result).output)[
                -1
            ]

        server = self.server(24)
        alone = split(self.alone(*server))
        self.assertIn(int(alone), range(1, 25))
        self.assertEqual(split(self.overspill(*server)), alone)
