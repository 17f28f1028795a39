"""--policy overlap on frozen weights, beside a big card and beside offloading by hand: block
swapping for a LoRA fine-tune, and diffusers' group offloading for denoising."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator
from typing import NamedTuple

from bench import stage_lora, support
from bench.stage_lora import CARD, CONTEXT, EMBEDDINGS, LAYER, PYTHON
from tests import harness
from tests.harness import GIB, MIB

SHORT, LONG = (1, 576), (8, 512)
SETTLED_STEP = 12
LINK_SPEED = 25e9  # The simulator's.
FLUX_JOB = harness.ROOT / "bench/stage/flux_job.py"
FLUX_BLOCK = 1188 * MIB  # A double block and two single ones, in bf16.


class Row(NamedTuple):
    case: str
    roomy: float
    by_hand: float
    auto: float
    overlap: float
    limit: float  # over a big card's step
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
    limit, targets = physical_limit(roomy, layers), (1.08, 1.07)
    if shape == SHORT:
        targets = (1.15, 0.95) if percent == 125 else (1.15 * limit, 1.0)
    return Row(
        f"Llama LoRA, {math.prod(shape)} tokens, {percent}%",
        roomy["seconds"],
        run(None, CARD, "--resident", int(max(resident, 0)))["seconds"],
        run("auto", CARD, "--steps", SETTLED_STEP)["seconds"],
        run("overlap", CARD, "--steps", SETTLED_STEP)["seconds"],
        limit,
        *targets,
    )


def flux(percent: int) -> Row:
    blocks = round(CARD * percent / 100 / FLUX_BLOCK)

    def run(policy: str | None, card: int, *extra: object) -> float:
        command = [PYTHON, "-m", "simcost", FLUX_JOB, "--blocks", blocks, *extra]
        options = ["--policy", policy] if policy else None
        job = support.run_job(command, options, f"{card // MIB}M", ["--ram", "128G"])
        return float(json.loads(job.output.splitlines()[-1])["seconds"])

    roomy = run(None, 80 * GIB)
    two_images = "--images", 2, "--steps", 20
    return Row(
        f"Flux denoising, {percent}%",
        roomy,
        min(run(None, CARD, "--offload", way) for way in ("block_level", "leaf_level")),
        run("auto", CARD, *two_images),
        run("overlap", CARD, *two_images),
        max(1, (blocks * FLUX_BLOCK + CONTEXT - CARD) / LINK_SPEED / roomy),
        1.1,
        1.0,
    )


def measure() -> Iterator[Row]:
    for shape in (LONG, SHORT):
        for percent in (125, 150, 200):
            yield lora(percent, shape)
    yield flux(150)


def cells(row: Row) -> list[str]:
    near, better = map(support.verdict, row.met)
    return [
        row.case,
        f"{row.roomy:.2f}",
        f"{row.limit:.2f}",
        f"{row.by_hand / row.roomy:.2f}",
        f"{row.auto / row.roomy:.2f}",
        f"{row.overlap / row.roomy:.2f} (at most {row.most_over_roomy:.2f}), {near}",
        f"{row.overlap / row.by_hand:.2f} (at most {row.most_over_by_hand:.2f}), {better}",
    ]


def main() -> bool:
    if harness.ON_CARD or not PYTHON.exists():
        print("overlap was skipped: it needs the simulator and `make torch`.\n")
        return True
    rows = list(measure())
    header = ["Job", "Big card, s", "Limit", "By hand", "auto", "overlap", "overlap / by hand"]
    title = "A settled step, over a big card's"
    support.print_table(title, support.on_gpu(), header, map(cells, rows))
    return all(all(row.met) for row in rows)
