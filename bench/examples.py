"""--policy auto on the example jobs, beside the other policies and beside PyTorch's own remedies.

The PyTorch layer is off: bench/streaming.py measures that. They run at their reduced size.
BENCH_FULL_SIZE=1 runs them at their true size.
"""

from __future__ import annotations

import os
import subprocess

from bench.placement import TORCH, Job, card_for, contests, limit, print_contests, pytorch, run
from bench.support import on_gpu, print_table
from tests import harness

# Each with the steps after which it repeats itself, and is past any checkpoint.
SCRIPTS = {"gpt_finetune": 3, "dreambooth": 2, "sdxl_lora": 6, "sdxl_finetune": 2}
POLICIES = ("spill", "stage", "auto")
OTHER_ALLOCATORS = ("expandable_segments:True", "backend:cudaMallocAsync")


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
    rows = {}
    for name in SCRIPTS:
        job = example(name)
        fits = run(job)
        rows[f"{name}, {fits.peak / harness.GIB:.1f} GiB"] = [
            (each, f"{each.auto_ms / fits.steady:.2f} ({each.over_best:.2f}; {each.limit:.2f})")
            for each in contests(job, fits.peak)
        ]
    title = "Step time over that on a big enough card (over the best fixed placement's; the limit)"
    return print_contests(title, rows)


def peer(remedy: Job, plain: Job, card: int) -> float | None:
    """None if it runs out of memory. With --ram 0 nothing spills, so it has to make the job fit."""
    try:
        return run(remedy, "spill", card, ram=0).steady / run(plain).steady
    except RuntimeError as error:
        if "OutOfMemoryError" not in str(error):
            raise
        return None


def over_fitting(job: Job, card: int) -> list[str]:
    """The limit, and then each policy."""
    ratios = (run(job, policy, card).steady / run(job).steady for policy in POLICIES)
    return [f"{each:.2f}" for each in (limit(job, card), *ratios)]


def against_peers() -> None:
    rows = []
    for name in SCRIPTS:
        job = example(name)
        card = card_for(run(job).peak, 125)
        ratios = (peer(example(name, way), job, card) for way in ("save_on_cpu", "cpu_optimizer"))
        theirs = (f"{each:.2f}" if each else "out of memory" for each in ratios)
        rows.append([name, *over_fitting(job, card), *theirs])
    header = ["Job", "Limit", *POLICIES, "save_on_cpu", "Optimizer state on the CPU"]
    print_table("At 125%: step time over that on a big enough card", on_gpu(), header, rows)


def main() -> bool:
    if not has_torch():
        return True
    met = against_best()
    against_peers()
    return met
