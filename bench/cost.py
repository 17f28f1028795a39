"""What overspill says that spilling costs the example jobs, beside what it really costs them."""

from __future__ import annotations

from bench.examples import SCRIPTS, example, has_torch
from bench.placement import card_for, run
from bench.support import on_gpu, print_table, verdict

MOST_ERROR, MOST_POINTS = 0.25, 0.05  # An estimate may be within either of the truth.


def measure(name: str, percent: int) -> tuple[list[str], bool]:
    job = example(name)._replace(layer=True)
    fits = run(job)
    spilled = run(job, "auto", card_for(fits.peak, percent))
    truth, said = 1 - fits.steady / spilled.steady, spilled.cost
    met = said is not None and abs(said - truth) <= max(MOST_ERROR * truth, MOST_POINTS)
    estimate = "none" if said is None else f"{said:.0%}"
    return [name, f"{percent}%", f"{truth:.0%}", f"{estimate}, {verdict(met)}"], met


def main() -> bool:
    if not has_torch():
        return True
    results = [measure(name, percent) for name in SCRIPTS for percent in (125, 150)]
    header = ["Job", "Demand", "True", "Estimated (within a quarter, or 5 points)"]
    print_table("The share of a step that is lost", on_gpu(), header, [row for row, _ in results])
    return all(met for _, met in results)
