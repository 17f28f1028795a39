"""What the PyTorch layer gains for two programs of `make real`: Trainer and DreamBooth."""

from __future__ import annotations

import json
import statistics
import tempfile
import unittest
from pathlib import Path

from bench.placement import SETTLING, card_for
from bench.support import on_gpu, print_table, run_job, verdict
from tests import harness
from tests.real import supplies, test_dreambooth
from tests.real.programs import JOBS

# State that comes home too soon slows about five steps. A short run would be all of them, or none.
STEPS = SETTLING + 31
TARGETS = {125: 1.15, 150: 1.5}  # Over a big card's step, as for the example jobs.
ENV = {"PYTHONPATH": str(harness.ROOT), "HF_HUB_OFFLINE": "1", "USE_HUB_KERNELS": "NO"}


def run(python: Path, job: list[object], vram: int | None, layer: bool) -> tuple[float, int]:
    """A settled step's time, and the peak demand."""
    with tempfile.TemporaryDirectory() as folder:
        command = ["env", "-C", folder, python, "-m", "bench.jobs.timed", *job]
        env = {**ENV, "OVERSPILL_NO_PYTORCH_LAYER": "0" if layer else "1"}
        done = run_job(command, ["--vram", vram] if vram else None, "80G", ["--ram", "256G"], env)
    result = json.loads(done.output.splitlines()[-1])
    return statistics.mean(result["ms"][SETTLING:]), result["peak"]


def measure(name: str, python: Path, job: list[object]) -> list[tuple[list[str], bool]]:
    roomy, peak = run(python, job, None, False)
    results = []
    for percent, target in TARGETS.items():
        card = card_for(peak, percent)
        streamed, alone = (run(python, job, card, layer)[0] / roomy for layer in (True, False))
        row = [f"{name}, {peak / harness.GIB:.1f} GiB", f"{percent}%", f"{streamed:.2f}"]
        row += [f"{alone:.2f}", f"{target}, {verdict(streamed <= target)}"]
        results.append((row, streamed <= target))
    return results


def measure_both(folder: str) -> list[tuple[list[str], bool]]:
    python = supplies.python("vision", supplies.vision(), supplies.pytorch(), supplies.common())
    trainer = [JOBS / "gpt2_trainer.py", STEPS, "--batch=1", "--large", "--no-saving"]
    dreambooth = [
        test_dreambooth.script(),
        *test_dreambooth.JOB.split(),
        "--max_train_steps",
        STEPS,
    ]
    dreambooth += ["--pretrained_model_name_or_path", f"{folder}/sd15"]
    dreambooth += ["--instance_data_dir", f"{folder}/images"]
    run_job(["env", "-C", folder, python, JOBS / "blank_sd15.py"], env=ENV)
    return measure("Trainer", python, trainer) + measure("DreamBooth", python, dreambooth)


def main() -> bool:
    try:
        if harness.ON_CARD:
            raise unittest.SkipTest("it needs the simulator")
        with tempfile.TemporaryDirectory() as folder:
            results = measure_both(folder)
    except unittest.SkipTest as reason:
        print(f"trainers was skipped: {reason}.\n")
        return True
    header = ["Program", "Demand", "Streamed", "Library alone", "At most"]
    print_table("Step time over a big card's", on_gpu(), header, [row for row, _ in results])
    return all(met for _, met in results)
