"""A LoRA fine-tune whose frozen weights alone outgrow the card, beside hand-written swapping."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from typing import NamedTuple

from bench import support
from tests import harness
from tests.harness import GIB, MIB

PYTHON = harness.BUILD / "torch/bin/python"
JOB = harness.ROOT / "bench/stage/lora_job.py"

# On a real card --vram stands in for a small one, so that the job also runs without any limit.
CARD = (3 if harness.ON_CARD else 8) * GIB
CONTEXT = 0 if harness.ON_CARD else 320 * MIB
LAYER, EMBEDDINGS = 386 * MIB, 500 * MIB  # Llama 7B's, in bf16

BOUND_TARGET = 1.1
SPEEDUP_TARGET = 5  # at 4096 tokens


class Case(NamedTuple):
    percent: int
    batch: int
    length: int

    @property
    def layers(self) -> int:
        return math.ceil((CARD * self.percent / 100 - EMBEDDINGS) / LAYER)


def run(
    case: Case,
    policy: str | None = None,
    card: int = CARD,
    sim: Sequence[str] = (),
    extra: Sequence[object] = (),
) -> dict[str, float]:
    clock = [] if harness.ON_CARD else ["-m", "simcost"]
    shape = ["--layers", case.layers, "--batch", case.batch, "--length", case.length]
    steps = 5 if policy == "auto" else 2  # The last one counts, and migration takes a few.
    options = None
    if policy:
        options = ["--policy", policy, *(["--vram", str(CARD)] if harness.ON_CARD else [])]
    command = [PYTHON, *clock, JOB, *shape, "--steps", steps, *extra]
    job = support.run_job(command, options, f"{card // MIB}M", ["--ram", "128G", *sim])
    result: dict[str, float] = json.loads(job.output.splitlines()[-1])
    return result


def measure(case: Case) -> tuple[list[str], bool]:
    roomy = run(case, card=80 * GIB)
    room = CARD - CONTEXT - EMBEDDINGS - 2 * LAYER - roomy["working_bytes"]
    swap = run(case, extra=["--resident", max(int(room // LAYER), 0)])["seconds"]
    spill, stage, auto = (run(case, policy)["seconds"] for policy in ("spill", "stage", "auto"))
    # Only the simulator can run the same placement with kernels that never reread.
    bound = None if harness.ON_CARD else run(case, "spill", sim=["--reread", "0"])["seconds"]

    speedup = SPEEDUP_TARGET if case.batch * case.length >= 4096 else 1
    met = spill / stage >= speedup and (not bound or stage / bound <= BOUND_TARGET)
    row = [f"{case.percent}%", f"{case.batch} x {case.length}"]
    row += [
        f"{each:.2f}" if each else "-"
        for each in (roomy["seconds"], bound, spill, stage, auto, swap, bound and stage / bound)
    ]
    row += [f"{each:.1f}" for each in (spill / stage, stage / swap, auto / swap)]
    return [*row, support.verdict(met)], met


def main() -> bool:
    if not PYTHON.exists():
        print("stage_lora was skipped: it needs `make torch`.\n")
        return True
    shapes = [(1, 576), (8, 512), (1, 4096)]
    results = [measure(Case(percent, *shape)) for percent in (125, 200) for shape in shapes]
    header = ["Weights", "Tokens", "Big card", "Bound", "spill", "stage", "auto", "Swapping"]
    header += ["stage / bound", "spill / stage", "stage / swapping", "auto / swapping", "Targets"]
    title = f"A LoRA step with {CARD // GIB} GiB of VRAM, in seconds"
    support.print_table(title, support.on_gpu(), header, [row for row, _ in results])
    return all(met for _, met in results)
