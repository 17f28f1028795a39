"""torch.compile, with the kernels that Triton really compiles."""

from tests import harness
from tests.real import supplies
from tests.real.programs import JOBS, Program


class Compile(Program):
    card = "1500M"

    def train(self, mode):
        layers = supplies.pytorch(), supplies.packages("triton"), supplies.common()
        self.env = {"TORCHINDUCTOR_COMPILE_THREADS": "1"}
        self.env.update(TORCHINDUCTOR_CACHE_DIR=str(harness.BUILD / "real/inductor"))
        if not harness.ON_CARD:  # Triton asks ldconfig where the driver is.
            self.env.update(TRITON_LIBCUDA_PATH=str(harness.BUILD / "sim"))
        result = self.assert_rescued(supplies.python("triton", *layers), JOBS / "compiled.py", mode)
        self.assertIn("compiled graphs: 1", result.output)

    def test_default(self):
        self.train("default")

    def test_cuda_graphs(self):
        self.train("reduce-overhead")
