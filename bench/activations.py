"""Saved activations that travel under --policy overlap, beside --policy auto.

The jobs run at their true size: on a card that is small enough for a reduced one, the ring and
PyTorch's smallest segments take too large a share.
"""

from __future__ import annotations

from bench.examples import SCRIPTS, has_torch
from bench.placement import card_for, limit, pytorch, run
from bench.support import on_gpu, print_table, verdict
from tests import harness

# The most that a step may take over a big card's, at each demand.
OVER_BIG_CARD = {
    "sdxl_lora": {125: 1.1, 180: 1.35},
    "lora --model=llama": {125: 1.12, 150: 1.25},
    "lora --model=vit": {125: 1.12, 150: 1.25},
}
OVER_LIMIT = {"gpt_finetune": {200: 1.25}, "dreambooth": {200: 1.25}}


def measure(name: str, percent: int, target: float) -> tuple[list[str], bool]:
    job = pytorch(*name.split(), steady_steps=SCRIPTS.get(name, 2))._replace(layer=True)
    fits = run(job)
    card = card_for(fits.peak, percent)
    least = limit(job, card)
    overlap, auto = (run(job, policy, card).steady / fits.steady for policy in ("overlap", "auto"))
    most = target * least if name in OVER_LIMIT else target
    met = not overlap > most  # On a card the limit is NaN, which misses nothing.
    row = [f"{name}, {fits.peak / harness.GIB:.1f} GiB", f"{percent}%"]
    row += [f"{each:.2f}" for each in (least, overlap, auto)]
    return [*row, f"{most:.2f}, {verdict(met)}"], met


def main() -> bool:
    if not has_torch():
        return True
    results = [
        measure(name, percent, target)
        for name, targets in {**OVER_BIG_CARD, **OVER_LIMIT}.items()
        for percent, target in targets.items()
    ]
    header = ["Job", "Demand", "Limit", "overlap", "auto", "At most"]
    print_table("Step time over a big card's", on_gpu(), header, [row for row, _ in results])
    return all(met for _, met in results)
