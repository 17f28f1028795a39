"""--policy auto on the example jobs, beside the other policies and beside PyTorch's own remedies.

They run at their reduced size. BENCH_FULL_SIZE=1 runs them at their true size.
"""

from __future__ import annotations

import os
import subprocess

from bench.placement import TORCH, Job, best_fixed, card_for, pytorch, run, within
from bench.support import on_gpu, print_table
from tests import harness

DEMANDS = (110, 125, 150, 180)
SCRIPTS = ("gpt_finetune", "dreambooth", "sdxl_lora", "sdxl_finetune")


def has_torch() -> bool:
    found = (
        TORCH.exists()
        or subprocess.call(["python3", "-c", "import torch"], stderr=subprocess.DEVNULL) == 0
    )
    if not found:
        print("The example jobs were left out: run `make torch` first.\n")
    return found


def example(name: str, way: str = "plain") -> Job:
    size = [] if os.environ.get("BENCH_FULL_SIZE") == "1" else ["--small"]
    return pytorch(f"examples/{name}.py", *size, way=way)


def peer(name: str, way: str, card: int) -> str:
    try:
        steady = run(example(name, way), "spill", card, ram=0).steady
        return f"{steady / run(example(name)).steady:.2f}"
    except RuntimeError as error:
        if "OutOfMemoryError" not in str(error):
            raise
        return "out of memory"


def main() -> bool:
    if not has_torch():
        return True
    rows, worst = [], 0.0
    for name in SCRIPTS:
        job = example(name)
        fits = run(job)
        for percent in DEMANDS:
            card = card_for(fits.peak, percent)
            times = [run(job, policy, card).steady for policy in ("spill", "stage", "auto")]
            best = best_fixed(job, card)
            worst = max(worst, times[-1] / best)
            rows.append(
                [
                    f"{name} ({fits.peak / harness.GIB:.1f} GiB)",
                    f"{percent}%",
                    *(f"{ms / fits.steady:.2f}" for ms in (*times, best)),
                    f"{times[-1] / best:.2f}",
                    *(peer(name, way, card) for way in ("save_on_cpu", "cpu_optimizer")),
                ]
            )
    header = ["Job", "Demand", "spill", "stage", "auto", "Best fixed", "auto / best"]
    title = "Step time over that on a card that is big enough"
    print_table(title, on_gpu(), [*header, "save_on_cpu", "Optimizer state on CPU"], rows)
    return within(worst, 1.15)
