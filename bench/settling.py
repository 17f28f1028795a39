"""--policy auto at 125% of the card: PyTorch's other allocators beside the native one, and the time
that a job loses before it has settled. BENCH_JOBS chooses among the example jobs."""

from __future__ import annotations

import os

from bench.examples import OTHER_ALLOCATORS, SCRIPTS, example, has_torch
from bench.placement import SETTLING, Run, card_for, run
from bench.support import on_gpu, print_table, verdict

MOST_OVER_NATIVE = 1.1
MOST_STEPS_LOST = 5


def steps_lost(spilled: Run, fits: Run) -> float:
    """What the first steps took beyond steady ones, in steps of a big enough card."""
    return (sum(spilled.ms[:SETTLING]) - SETTLING * spilled.steady) / fits.steady


def main() -> bool:
    if not has_torch():
        return True
    rows, all_met = [], True
    for name in os.environ.get("BENCH_JOBS", " ".join(SCRIPTS)).split():
        job = example(name)
        fits = run(job)
        card = card_for(fits.peak, 125)
        native = run(job, "auto", card)
        for allocator in ("", *OTHER_ALLOCATORS):
            spilled = run(job._replace(allocator=allocator), "auto", card)
            over, lost = spilled.steady / native.steady, steps_lost(spilled, fits)
            all_met &= over <= MOST_OVER_NATIVE and lost <= MOST_STEPS_LOST
            rows.append(
                [
                    name,
                    allocator or "native",
                    f"{spilled.steady / fits.steady:.2f}",
                    f"{over:.2f} {verdict(over <= MOST_OVER_NATIVE)}",
                    f"{lost:.1f} {verdict(lost <= MOST_STEPS_LOST)}",
                ]
            )
    header = [
        "Job",
        "Allocator",
        "Over a big card",
        f"Over native (at most {MOST_OVER_NATIVE})",
        f"Steps lost (at most {MOST_STEPS_LOST})",
    ]
    print_table("At 125%, without the PyTorch layer", on_gpu(), header, rows)
    return all_met
