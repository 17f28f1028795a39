"""--policy auto on synthetic jobs: against the best fixed placement, and against its targets."""

from __future__ import annotations

import statistics

from bench.placement import (
    DEMANDS,
    MIB,
    SETTLING,
    Contest,
    card_for,
    contests,
    print_contests,
    run,
    synthetic,
)
from bench.support import on_gpu, print_table, verdict

SIZE = 2560 * MIB
CARD = card_for(SIZE, 125)
EVENT = 20  # as in bench.jobs.synthetic, which only loads where there is a driver
SKEWED = [
    "skewed",
    "frozen",
    "zipf",
    "pool",
    "mapped",
    "copies",
    "graph",
    "accumulate",
    "unsynchronised",
    "churn",
    "ordered_churn",
]


def against_best() -> bool:
    rows: dict[str, list[tuple[Contest, str]]] = {}
    for name in SKEWED:
        job = synthetic(name, SIZE)
        # These are the skewed job with addresses that change, which no fixed placement can name.
        changing = name in ("churn", "ordered_churn", "unsynchronised")
        rows[name] = []
        for each in contests(job, SIZE, synthetic("skewed", SIZE) if changing else None):
            speed_up = run(job, "stage", each.card).steady / each.auto_ms
            ratio = each.auto_ms / run(job).steady
            text = f"{ratio:.2f} ({each.over_best:.2f}; {each.limit:.2f}; {speed_up:.1f}x)"
            rows[name].append((each, text))
    title = "Step time over a big card's (over the best fixed one; the limit; speed-up over stage)"
    return print_contests(title, rows)


def over_stage(name: str, card: int = CARD, steps: int = 30) -> float:
    job = synthetic(name, SIZE, steps)
    return run(job, "auto", card).steady / run(job, "stage", card).steady


def over_one_crossing() -> float:
    job = synthetic("frozen", SIZE)
    fits, all_spilled = run(job).steady, run(job, "stage", 0).steady
    weights, activations = SIZE * 9 // 10, SIZE // 10
    crossed = weights + weights // (64 * MIB) * activations
    return run(job, "auto", CARD).steady / (fits + (all_spilled - fits) * (SIZE - CARD) / crossed)


def steps_to_settle(name: str, start: int) -> int:
    """After these, no step is 2% slower than the last."""
    times = run(synthetic(name, SIZE, 60), "auto", CARD).ms[start:]
    return max((n for n, ms in enumerate(times, 1) if ms > 1.02 * times[-1]), default=0)


def percent_moved(name: str, start: int) -> float:
    """Of the spilled bytes, in each step once the job has had its time to settle."""
    first = start + SETTLING + 1
    early, late = (
        run(synthetic(name, SIZE, steps), "auto", CARD) for steps in (first, first + 100)
    )
    return (late.moved - early.moved) / (SIZE - CARD)


def after_peak() -> float:
    times = run(synthetic("peak", SIZE, 60), "auto", CARD).ms
    return statistics.mean(times[EVENT + SETTLING :]) / times[EVENT - 1]


def after_neighbour() -> float:
    times = run(synthetic("neighbour", SIZE, 60)).ms
    return statistics.mean(times[EVENT + SETTLING :]) / run(synthetic("skewed", SIZE)).steady


def targets() -> bool:
    cards = [card_for(SIZE, percent) for percent in DEMANDS]
    cases = [
        ("A job that fits: bytes moved", run(synthetic("skewed", SIZE)).moved, 0),
        ("Hot data allocated last: time over stage's", over_stage("skewed"), 1 / 3),
        ("Frozen weights: time over compute plus one crossing", over_one_crossing(), 1.1),
        *(
            (
                f"{name}, at the worst demand: time over stage's",
                max(over_stage(name, card, 110) for card in cards),
                1.05,
            )
            for name in ("uniform", "scattered")
        ),
        ("Steps to settle at the start", steps_to_settle("skewed", 0), SETTLING),
        (
            "Steps to settle after a change of what is hot",
            steps_to_settle("shift", EVENT),
            SETTLING,
        ),
        *(
            (f"{name}, settled: % of spilled bytes moved a step", percent_moved(name, start), 1)
            for name, start in (
                ("skewed", 0),
                ("shift", EVENT),
                ("zipf", 0),
                ("scattered", 0),
                ("churn", 0),
            )
        ),
        ("After a peak: time over the step before it", after_peak(), 1.02),
        ("After a neighbour leaves: time over the job's alone", after_neighbour(), 1.02),
    ]
    rows = [
        (case, f"{value:.3g}", f"{limit:.3g}", verdict(value <= limit))
        for case, value, limit in cases
    ]
    print_table("Targets, at 125% of the card", on_gpu(), ["Case", "Result", "At most", ""], rows)
    return all(value <= limit for _, value, limit in cases)


def main() -> bool:
    return all([against_best(), targets()])
