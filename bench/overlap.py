"""--policy overlap on a LoRA fine-tune, beside a big card and beside block swapping."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

from bench import stage_lora, support
from bench.stage_lora import CARD, CONTEXT, EMBEDDINGS, LAYER, PYTHON
from tests import harness
from tests.harness import GIB

SHORT, LONG = (1, 576), (8, 512)
SETTLED_STEP = 12
LINK_SPEED = 25e9  # The simulator's.


class Row(NamedTuple):
    case: str
    roomy: float
    by_hand: float
    overlap: float
    most_over_roomy: float
    most_over_by_hand: float

    @property
    def met(self) -> tuple[bool, bool]:
        return (
            self.overlap <= self.most_over_roomy * self.roomy,
            self.overlap <= self.most_over_by_hand * self.by_hand,
        )


def physical_limit(roomy: dict[str, float], layers: int) -> float:
    """Over a big card's step. What does not fit crosses once for each of the two passes."""
    spilled = layers * LAYER + EMBEDDINGS + roomy["working_bytes"] + CONTEXT - CARD
    return max(1, 2 * spilled / LINK_SPEED / roomy["seconds"])


def lora(percent: int, shape: tuple[int, int]) -> Row:
    layers = math.ceil((CARD * percent / 100 - EMBEDDINGS) / LAYER)

    def run(policy: str | None, card: int, *extra: object) -> dict[str, float]:
        return stage_lora.run(layers, policy, [shape], card, extra=extra)[0]

    roomy = run(None, 80 * GIB)
    resident = (CARD - CONTEXT - EMBEDDINGS - roomy["working_bytes"]) // LAYER - 2
    targets = 1.08, 1.07
    if shape == SHORT:
        targets = (1.15, 0.95) if percent == 125 else (1.15 * physical_limit(roomy, layers), 1.0)
    return Row(
        f"Llama LoRA, {math.prod(shape)} tokens, {percent}%",
        roomy["seconds"],
        run(None, CARD, "--resident", int(max(resident, 0)))["seconds"],
        run("overlap", CARD, "--steps", SETTLED_STEP)["seconds"],
        *targets,
    )


def measure() -> Iterator[Row]:
    for shape in (LONG, SHORT):
        for percent in (125, 150, 200):
            yield lora(percent, shape)


def cells(row: Row) -> list[str]:
    near, better = map(support.verdict, row.met)
    return [
        row.case,
        f"{row.roomy:.2f}",
        f"{row.by_hand / row.roomy:.2f}",
        f"{row.overlap / row.roomy:.2f} (at most {row.most_over_roomy:.2f}), {near}",
        f"{row.overlap / row.by_hand:.2f} (at most {row.most_over_by_hand:.2f}), {better}",
    ]


def main() -> bool:
    if harness.ON_CARD or not PYTHON.exists():
        print("overlap was skipped: it needs the simulator and `make torch`.\n")
        return True
    rows = list(measure())
    header = ["Job", "Big card, s", "By hand / big card", "overlap / big card", "overlap / by hand"]
    support.print_table("A settled step", support.on_gpu(), header, map(cells, rows))
    return all(all(row.met) for row in rows)
