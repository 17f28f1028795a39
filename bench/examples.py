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
# Each with the steps after which it repeats itself, and is past any checkpoint.
SCRIPTS = {"gpt_finetune": 3, "dreambooth": 2, "sdxl_lora": 6, "sdxl_finetune": 2}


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
    # The other remedies could never survive this job's checkpoint, so they are spared it.
    spared = ["--checkpoint-at=-1"] if name == "gpt_finetune" and way != "plain" else []
    return pytorch(name, *size, *spared, steady_steps=SCRIPTS[name], way=way)


def against_best() -> bool:
    rows, worst = [], 0.0
    for name in SCRIPTS:
        job = example(name)
        fits = run(job)
        row = [f"{name}, {fits.peak / harness.GIB:.1f} GiB"]
        for card in (card_for(fits.peak, percent) for percent in DEMANDS):
            auto = run(job, "auto", card).steady
            ratio = auto / best_fixed(job, card)
            worst = max(worst, ratio)
            row.append(f"{auto / fits.steady:.2f} ({ratio:.2f})")
        rows.append(row)
    title = "Step time over that on a big enough card (and over the best fixed placement's)"
    print_table(title, on_gpu(), ["Job", *(f"{percent}%" for percent in DEMANDS)], rows)
    return within(worst, 1.15)


def peer(name: str, way: str, card: int) -> str:
    """With --ram 0 nothing spills, so the remedy has to make the job fit."""
    try:
        steady = run(example(name, way), "spill", card, ram=0).steady
    except RuntimeError as error:
        if "OutOfMemoryError" not in str(error):
            raise
        return "out of memory"
    return f"{steady / run(example(name)).steady:.2f}"


def against_peers() -> None:
    rows = []
    for name in SCRIPTS:
        job = example(name)
        fits = run(job)
        card = card_for(fits.peak, 125)
        ours = (
            run(job, policy, card).steady / fits.steady for policy in ("spill", "stage", "auto")
        )
        theirs = (peer(name, way, card) for way in ("save_on_cpu", "cpu_optimizer"))
        rows.append([name, *(f"{ratio:.2f}" for ratio in ours), *theirs])
    header = ["Job", "spill", "stage", "auto", "save_on_cpu", "Optimizer state on the CPU"]
    print_table("At 125%: step time over that on a big enough card", on_gpu(), header, rows)


def main() -> bool:
    if not has_torch():
        return True
    met = against_best()
    against_peers()
    return met
