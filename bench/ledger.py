"""What the ledger costs each of 16 processes that all use it at once."""

from __future__ import annotations

import statistics

from bench.support import on_cpu, print_table, verdict
from tests import harness

# The ledger's calls for each event, and the most nanoseconds that they may take.
EVENTS = [
    ("Counting a launch's traffic, once the job has spilled", 20),
    ("Allocating and freeing VRAM, under `--vram`", 2000),
    ("Spilling and freeing 2 MiB", 2000),
    ("Spilling and freeing 32 MiB", 2000),
]


def nanoseconds(processes: int) -> list[float]:
    program = harness.PROGRAMS / "ledger_cost"
    result = harness.run(harness.OVERSPILL, "--quiet", "--vram", "8G", program, processes)
    result.check_returncode()
    rows = [[float(word) for word in line.split()] for line in result.stdout.splitlines()]
    return [statistics.median(column) for column in zip(*rows)]


def main() -> bool:
    rows, all_met = [], True
    for (event, most), alone, crowded in zip(EVENTS, nanoseconds(1), nanoseconds(16)):
        met = crowded < most
        all_met &= met
        target = f"under {most} ns: {verdict(met)}"
        rows.append([event, f"{alone:.0f} ns", f"{crowded:.0f} ns", target])
    header = ["Event", "1 process", "16 processes", "Target"]
    print_table("The ledger's CPU time", on_cpu(), header, rows)
    return all_met
