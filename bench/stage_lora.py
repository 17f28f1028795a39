"""A LoRA fine-tune whose frozen weights alone outgrow the card, beside block swapping."""

from __future__ import annotations

import itertools
import json
import math
from collections.abc import Iterator, Sequence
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


# Sequences and their length. Attention rereads its operands too, the more the longer they are.
SHAPES = [(1, 576), (8, 512), (1, 4096)]


class Times(NamedTuple):
    weights: str
    batch: int
    length: int
    roomy: float
    bound: float  # compute, plus one crossing for each use of a spilled byte; 0 on a real card
    spill: float
    stage: float
    auto: float
    swapping: float

    @property
    def case(self) -> list[str]:
        return [self.weights, f"{self.batch} x {self.length}"]


def run(
    layers: int,
    policy: str | None = None,
    shapes: Sequence[tuple[int, int]] = SHAPES,
    card: int = CARD,
    sim: Sequence[str] = (),
    extra: Sequence[object] = (),
) -> list[dict[str, float]]:
    clock = [] if harness.ON_CARD else ["-m", "simcost"]
    options = None
    if policy:
        options = ["--policy", policy, *(["--vram", str(CARD)] if harness.ON_CARD else [])]
    words = [f"{batch}x{length}" for batch, length in shapes]
    command = [PYTHON, *clock, JOB, *words, "--layers", layers, *extra]
    job = support.run_job(command, options, f"{card // MIB}M", ["--ram", "128G", *sim])
    return [json.loads(line) for line in job.output.splitlines()[-len(shapes) :]]


def seconds(results: list[dict[str, float]]) -> list[float]:
    return [result["seconds"] for result in results]


def swapping(layers: int, roomy: list[dict[str, float]]) -> list[float]:
    """With as many layers resident as each shape's activations leave room for."""
    room = CARD - CONTEXT - EMBEDDINGS - 2 * LAYER
    resident = {
        shape: max(int((room - result["working_bytes"]) // LAYER), 0)
        for shape, result in zip(SHAPES, roomy)
    }
    times = []
    for count, shapes in itertools.groupby(SHAPES, resident.__getitem__):
        times += seconds(run(layers, shapes=list(shapes), extra=["--resident", count]))
    return times


def measure(percent: int) -> Iterator[Times]:
    layers = math.ceil((CARD * percent / 100 - EMBEDDINGS) / LAYER)
    roomy = run(layers, card=80 * GIB)
    columns = [
        seconds(roomy),
        # Only the simulator can run the same placement with kernels that never reread.
        [0.0] * len(SHAPES)
        if harness.ON_CARD
        else seconds(run(layers, "spill", sim=["--reread", "0"])),
        seconds(run(layers, "spill")),
        seconds(run(layers, "stage")),
        seconds(run(layers, "auto", extra=["--steps", 11])),  # Migration may take 10 to settle.
        swapping(layers, roomy),
    ]
    for (batch, length), *times in zip(SHAPES, *columns):
        yield Times(f"{percent}%", batch, length, *times)


def judge(times: Times, policy: str) -> tuple[list[str], bool]:
    taken = getattr(times, policy)
    speedup = SPEEDUP_TARGET if times.batch * times.length >= 4096 else 1
    near, fast = taken <= BOUND_TARGET * times.bound, times.spill / taken >= speedup
    row = [
        policy,
        *times.case,
        f"{taken / times.bound:.2f}, {support.verdict(near)}" if times.bound else "-",
        f"{times.spill / taken:.1f}, {support.verdict(fast)}",
        f"{taken / times.swapping:.2f}",
    ]
    return row, fast and (near or not times.bound)


def report(results: list[Times]) -> bool:
    header = ["Weights", "Tokens", "Big card", "Bound", "spill", "stage", "auto", "Swapping"]
    rows = [
        [*each.case, *(f"{time:.2f}" if time else "-" for time in each[3:])] for each in results
    ]
    title = f"A LoRA step with {CARD // GIB} GiB of VRAM, in seconds"
    support.print_table(title, support.on_gpu(), header, rows)

    judged = [judge(each, policy) for policy in ("stage", "auto") for each in results]
    header = ["Policy", "Weights", "Tokens", f"Time / bound (at most {BOUND_TARGET})"]
    header += [f"Speed-up on spill (1; {SPEEDUP_TARGET} at 4096 tokens)", "Time / swapping"]
    support.print_table("The same, as ratios", support.on_gpu(), header, [row for row, _ in judged])
    return all(met for _, met in judged)


def main() -> bool:
    if not PYTHON.exists():
        print("stage_lora was skipped: it needs `make torch`.\n")
        return True
    return report([*measure(125), *measure(200)])
