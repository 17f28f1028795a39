"""Whether the ranking of the policies survives other links, and other rates of rereading."""

from __future__ import annotations

from typing import Any

from bench.examples import example, has_torch
from bench.placement import LINK_SPEED, Job, card_for, limit, run, synthetic
from bench.support import on_gpu, print_table, verdict
from bench.synthetic import SIZE
from tests import harness

MACHINES: dict[str, tuple[Any, ...]] = {
    "PCIe 3 x8, 6 GB/s": ("--link-speed", 6),
    "PCIe 4 x16, 25 GB/s": (),
    "PCIe 5 x16, 50 GB/s": ("--link-speed", 50),
    "No rereads": ("--reread", 0),
    "Four times the rereads": ("--reread", 4),
}


def sweep(name: str, job: Job, demand: int) -> bool:
    rows, held = [], []
    for machine, options in MACHINES.items():
        there = job._replace(sim=options)
        spill, stage, auto = (
            run(there, policy, card_for(demand, 150)).steady / run(job).steady
            for policy in ("spill", "stage", "auto")
        )
        held.append(auto <= 1.05 * stage and auto <= 1.05 * spill)
        speed = options[1] if "--link-speed" in options else LINK_SPEED
        ratios = (limit(job, card_for(demand, 150), speed), spill, stage, auto)
        rows.append([machine, *(f"{each:.2f}" for each in ratios), verdict(held[-1])])
    title = f"{name} at 150%: step time over that on a card that is big enough"
    print_table(title, on_gpu(), ["Machine", "Limit", "spill", "stage", "auto", "auto leads"], rows)
    return all(held)


def main() -> bool:
    if harness.ON_CARD:
        print("The sweeps were left out: only the simulator can change its link.\n")
        return True
    held = sweep("zipf", synthetic("zipf", SIZE), SIZE)
    if has_torch():
        job = example("gpt_finetune")
        held &= sweep("gpt_finetune", job, run(job).peak)
    return held
