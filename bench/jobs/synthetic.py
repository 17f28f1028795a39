"""Synthetic jobs. Each is a generator that allocates `size` bytes and yields after every step.

    python3 -m bench.jobs.synthetic JOB MIB STEPS [FIRST_STEADY_STEP]

prints, as JSON, each step's milliseconds and the true traffic of the steady steps.
"""

from __future__ import annotations

import itertools
import json
import os
import random
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence

from bench.jobs import truth
from bench.jobs.cuda import MIB, Buffer, Gpu, milliseconds

Steps = Iterator[None]
JOBS: dict[str, Callable[[Gpu, int], Steps]] = {}
EVENT = 20  # The step at which the jobs that change do so.
PASSES = 20  # Over the hot fifth of a skewed job, for one pass over the rest.


def job(function: Callable[[Gpu, int], Steps]) -> Callable[[Gpu, int], Steps]:
    JOBS[function.__name__] = function
    return function


def buffers(gpu: Gpu, size: int, each: int = 64 * MIB, ordered: bool = False) -> list[Buffer]:
    rounded = size // (2 * MIB) * 2 * MIB
    return [gpu.alloc(part.size, ordered) for part in Buffer(0, rounded).split(each)]


def cold_then_hot(gpu: Gpu, size: int) -> tuple[list[Buffer], list[Buffer]]:
    return buffers(gpu, size * 4 // 5), buffers(gpu, size // 5)


def sweep(gpu: Gpu, parts: Sequence[Buffer]) -> None:
    for part in parts:
        gpu.read(part)


def repeat(gpu: Gpu, parts: Sequence[Buffer], use: Callable[[Buffer], None]) -> Steps:
    while True:
        for part in parts:
            use(part)
        gpu.wait()
        yield


@job
def skewed(gpu: Gpu, size: int) -> Steps:
    """The hot data is allocated last."""
    cold, hot = cold_then_hot(gpu, size)
    return repeat(gpu, cold + hot * PASSES, gpu.read)


@job
def frozen(gpu: Gpu, size: int) -> Steps:
    """Weights are read once, a layer at a time. The activations, allocated last, serve them all."""
    weights, activations = buffers(gpu, size * 9 // 10), buffers(gpu, size // 10)
    return repeat(gpu, [part for layer in weights for part in (layer, *activations)], gpu.read)


@job
def uniform(gpu: Gpu, size: int) -> Steps:
    """One cycle through everything, with waits that fall anywhere in it."""
    parts = buffers(gpu, size)
    for count, part in enumerate(itertools.cycle(parts), 1):
        sweep(gpu, [part] * 3)
        if count % 7 == 0:
            gpu.wait()
        if count % len(parts) == 0:
            yield


@job
def scattered(gpu: Gpu, size: int) -> Steps:
    """Every buffer is equally likely to be next."""
    parts = buffers(gpu, size)
    while True:
        sweep(gpu, random.choices(parts, k=2 * len(parts)))
        gpu.wait()
        yield


@job
def zipf(gpu: Gpu, size: int) -> Steps:
    """Random access in which the nth most popular buffer gets 1/n of the first one's visits."""
    parts = buffers(gpu, size, 48 * MIB)
    random.shuffle(parts)
    weights = [1 / rank for rank in range(1, len(parts) + 1)]
    while True:
        sweep(gpu, random.choices(parts, weights, k=8 * len(parts)))
        gpu.wait()
        yield


@job
def pool(gpu: Gpu, size: int) -> Steps:
    """One allocation, as in JAX, with small hot and cold buffers inside and an idle stretch."""
    whole = gpu.alloc(size)
    parts = whole.split(5 * MIB)
    fifth = len(parts) // 5
    gpu.zero(whole)
    used = parts[fifth // 2 :] + parts[2 * fifth : 3 * fifth] * 3 + parts[4 * fifth :] * 9
    return repeat(gpu, used, gpu.read_packed)


@job
def mapped(gpu: Gpu, size: int) -> Steps:
    """The program maps its own memory, and buffers span its handles. Pointers are in structs."""
    parts = gpu.map(size).split(50 * MIB)
    hot = parts[len(parts) * 4 // 5 :]
    return repeat(gpu, parts + hot * 8, lambda part: gpu.add(part, hot[0]))


@job
def copies(gpu: Gpu, size: int) -> Steps:
    """No kernel runs: there are only copies and memsets."""
    cold, hot = cold_then_hot(gpu, size)
    while True:
        for part in cold + hot * 4:
            gpu.zero(part)
        for source, target in list(zip(hot, hot[1:])) * 4:
            gpu.copy(target, source)
        gpu.wait()
        yield


@job
def graph(gpu: Gpu, size: int) -> Steps:
    """The skewed job, captured once and replayed."""
    cold, hot = cold_then_hot(gpu, size)
    with gpu.capture() as replay:
        sweep(gpu, cold + hot * PASSES)
    while True:
        replay()
        gpu.wait()
        yield


@job
def accumulate(gpu: Gpu, size: int) -> Steps:
    """Four forward and backward passes, with a wait after each, then one optimizer pass."""
    weights, state, activations = (buffers(gpu, size * share // 10) for share in (3, 4, 3))
    while True:
        for _ in range(4):
            layers = [part for pair in zip(weights, activations, activations) for part in pair]
            sweep(gpu, layers + layers[::-1])
            gpu.wait()
        sweep(gpu, [part for part in weights + state for _ in range(3)])
        yield


@job
def unsynchronised(gpu: Gpu, size: int) -> Steps:
    """The skewed job, without a wait of its own."""
    cold, hot = cold_then_hot(gpu, size)
    while True:
        sweep(gpu, cold + hot * PASSES)
        yield


@job
def churn(gpu: Gpu, size: int, ordered: bool = False) -> Steps:
    """The skewed job, with its hot data allocated and freed in every step."""
    cold = buffers(gpu, size * 4 // 5)
    while True:
        hot = buffers(gpu, size // 5, ordered=ordered)
        sweep(gpu, cold + hot * PASSES)
        for part in hot:
            gpu.free(part, ordered)
        gpu.wait()
        yield


@job
def ordered_churn(gpu: Gpu, size: int) -> Steps:
    """The same, with the hot data from a stream-ordered pool."""
    return churn(gpu, size, ordered=True)  # type: ignore[call-arg]


@job
def shift(gpu: Gpu, size: int) -> Steps:
    """The skewed job, until some of the cold data becomes the hot data."""
    cold, hot = cold_then_hot(gpu, size)
    yield from itertools.islice(repeat(gpu, cold + hot * PASSES, gpu.read), EVENT)
    yield from repeat(gpu, cold + hot + cold[-len(hot) :] * PASSES, gpu.read)


@job
def peak(gpu: Gpu, size: int) -> Steps:
    """The skewed job frees its hot data, makes two copies of the rest, and starts again."""
    cold, hot = cold_then_hot(gpu, size)
    yield from itertools.islice(repeat(gpu, cold + hot * PASSES, gpu.read), EVENT)
    for part in hot:
        gpu.free(part)
    saved = [gpu.alloc(part.size) for part in cold * 2]
    for target, source in zip(saved, cold * 2):
        gpu.copy(target, source)
    hot = buffers(gpu, size // 5)
    for part in saved:
        gpu.free(part)
    yield from repeat(gpu, cold + hot * PASSES, gpu.read)


@job
def hold(gpu: Gpu, size: int) -> Steps:
    """Takes all of the card but `size` bytes, until its input ends."""
    gpu.alloc(gpu.free_bytes() - size)
    print(flush=True)
    sys.stdin.read()
    sys.exit()


@job
def neighbour(gpu: Gpu, size: int) -> Steps:
    """The skewed job starts beside a process that leaves it too little, and later exits."""
    command = [sys.executable, "-m", "bench.jobs.synthetic", "hold", str(size * 4 // 5 // MIB), "1"]
    plain = {**os.environ, "OVERSPILL_POLICY": "off"}
    with subprocess.Popen(
        command, env=plain, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as other:
        assert other.stdout and other.stdout.readline()
        steps = skewed(gpu, size)
        yield from itertools.islice(steps, EVENT)
    yield from steps


def measure(name: str, size: int, count: int, steady: int = 0) -> dict[str, object]:
    random.seed(1)
    gpu = Gpu()
    steps = JOBS[name](gpu, size * MIB)
    marks = [gpu.mark()]
    for number in range(count):
        if number == steady:
            gpu.wait()
            truth.reset()
        next(steps)
        marks.append(gpu.mark())
    gpu.wait()
    times = [milliseconds(*pair) for pair in zip(marks, marks[1:])]
    return {"ms": times, "chunks": truth.chunks(gpu.live)}


if __name__ == "__main__":
    print(json.dumps(measure(sys.argv[1], *map(int, sys.argv[2:]))))
