"""Full AdamW fine-tunes with the PyTorch layer, beside the library alone and PyTorch's remedies.

They run at their true size, except in the sweep of links and demands.
"""

from __future__ import annotations

from bench.examples import has_torch, peer
from bench.placement import Job, card_for, limit, pytorch, run
from bench.support import on_gpu, print_table, verdict
from tests import harness

# The most that a step may take over a big card's, at each demand. The layer was tuned on the first
# two jobs only.
TARGETS = {
    "gpt_finetune": {125: 1.15, 150: 1.5},
    "dreambooth": {125: 1.15, 150: 1.5},
    "text_finetune --model=llama": {125: 1.2, 150: 1.6},
    "text_finetune --model=t5": {125: 1.2, 150: 1.6},
}
MOST_OVER_LIBRARY = 1.02
LINKS = {"PCIe 3 x8": 6, "PCIe 4 x16": 25, "PCIe 5 x16": 50}  # GB/s
DEMANDS = (100, 110, 150, 200)


def fine_tune(name: str, *arguments: str, way: str = "plain") -> Job:
    # PyTorch's remedies could never survive this job's checkpoint, so they are spared it.
    spared = ["--checkpoint-at=-1"] if name == "gpt_finetune" and way != "plain" else []
    return pytorch(*name.split(), *arguments, *spared, steady_steps=3, way=way)._replace(layer=True)


def over_big_card(job: Job, percent: int) -> float:
    fits = run(job._replace(layer=True))
    return run(job, "auto", card_for(fits.peak, percent)).steady / fits.steady


def against_targets() -> bool:
    rows, met = [], []
    for name, targets in TARGETS.items():
        job = fine_tune(name)
        fits = run(job)
        for percent, target in targets.items():
            card, ratio = card_for(fits.peak, percent), over_big_card(job, percent)
            ways = (fine_tune(name, way=way) for way in ("cpu_optimizer", "save_on_cpu"))
            theirs = [peer(each, job, card) for each in ways]
            library = over_big_card(job._replace(layer=False), percent)
            met.append(ratio <= target and all(ratio < each for each in theirs if each))
            rows.append(
                [f"{name}, {fits.peak / harness.GIB:.1f} GiB", f"{percent}%"]
                + [f"{each:.2f}" for each in (limit(job, card), ratio, library)]
                + [f"{each:.2f}" if each else "out of memory" for each in theirs]
                + [f"{target}, {verdict(met[-1])}"]
            )
    header = ["Job", "Demand", "Limit", "Streamed", "Library alone", "State on the CPU"]
    header += ["save_on_cpu", "At most, and ahead of both"]
    print_table("Step time over a big card's", on_gpu(), header, rows)
    return all(met)


def other_machines() -> None:
    machines = {
        "10 microseconds a launch": ("--set", "launch-time=10"),
        "A half-duplex link": ("--set", "duplex=half"),
        "Driver 525": ("--driver", "12.0"),
    }
    rows = []
    for machine, sim in machines.items():
        jobs = [fine_tune(name)._replace(sim=sim) for name in ("gpt_finetune", "dreambooth")]
        ratios = (over_big_card(job, percent) for job in jobs for percent in (125, 150))
        rows.append([machine, *(f"{each:.2f}" for each in ratios)])
    header = ["Machine", "gpt_finetune, 125%", "150%", "dreambooth, 125%", "150%"]
    print_table("Streamed on other machines: step time over a big card's", on_gpu(), header, rows)


def never_slower() -> bool:
    rows, met = [], []
    for name in ("gpt_finetune", "dreambooth"):
        job = fine_tune(name, "--small")
        cards = [card_for(run(job).peak, percent) for percent in DEMANDS]
        for link, speed in LINKS.items():
            there = job._replace(sim=("--link-speed", speed))
            ratios = [
                run(there, "auto", card).steady
                / run(there._replace(layer=False), "auto", card).steady
                for card in cards
            ]
            met.append(max(ratios) <= MOST_OVER_LIBRARY)
            rows.append([name, link, *(f"{each:.2f}" for each in ratios), verdict(met[-1])])
    header = ["Job", "Link", *(f"{each}%" for each in DEMANDS), f"At most {MOST_OVER_LIBRARY}"]
    print_table("Step time over the library's alone, at reduced size", on_gpu(), header, rows)
    return all(met)


def main() -> bool:
    if not has_torch():
        return True
    met = against_targets()
    if not harness.ON_CARD:
        other_machines()
        met &= never_slower()
    return met
