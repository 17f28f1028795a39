"""Runs one of the examples and prints, as JSON, its step times, peak demand and true traffic.

    python -m bench.jobs.pytorch plain|save_on_cpu|cpu_optimizer EXAMPLE ARGS... STEPS FIRST_STEADY

The second and third ways are what a user would try instead of overspill.
"""

from __future__ import annotations

import contextlib
import json
import runpy
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from bench.jobs import truth
from bench.jobs.cuda import HANDLE


def keep_state_on_cpu(optimizer: Any) -> None:
    """Keeps the state in pinned RAM, and brings it to the GPU for one parameter at a time."""
    whole_step = optimizer.step
    homes: dict[tuple[int, str], torch.Tensor] = {}

    def step_one(parameter: torch.Tensor) -> None:
        state = optimizer.state[parameter]
        for name in state:
            if (id(parameter), name) in homes:
                state[name] = state[name].cuda(non_blocking=True)
        whole_step()
        for name, value in state.items():
            if torch.is_tensor(value) and value.is_cuda:
                if (id(parameter), name) not in homes:
                    homes[id(parameter), name] = torch.empty_like(
                        value, device="cpu", pin_memory=True
                    )
                state[name] = homes[id(parameter), name].copy_(value, non_blocking=True)

    def step(*_: Any) -> None:
        groups = optimizer.param_groups
        for group in groups:
            for parameter in group["params"]:
                optimizer.param_groups = [{**group, "params": [parameter]}]
                step_one(parameter)
        optimizer.param_groups = groups

    optimizer.step = step


def true_chunks() -> list[tuple[int, int, int]]:
    if torch.cuda.get_allocator_backend() != "native":
        return []
    segments = torch.cuda.memory_snapshot()
    chunk = HANDLE if segments[0]["is_expandable"] else truth.CHUNK
    return truth.chunks([(each["address"], each["total_size"]) for each in segments], chunk)


def train(step: Callable[[int], torch.Tensor], steps: int) -> None:
    """Takes the place of the examples' own loop."""
    if way == "cpu_optimizer":
        optimizer = step.__globals__["optimizer"]
        keep_state_on_cpu(getattr(optimizer, "optimizer", optimizer))
    marks = [torch.cuda.Event(enable_timing=True) for _ in range(steps + 1)]
    with contextlib.ExitStack() as stack:
        if truth.SIMULATED:
            import simcost

            stack.enter_context(simcost.Costs())
        if way == "save_on_cpu":
            stack.enter_context(torch.autograd.graph.save_on_cpu(pin_memory=True))
        marks[0].record()
        for number in range(steps):
            if number == int(steady):
                truth.reset()
                torch.cuda.reset_peak_memory_stats()
            step(number).item()
            marks[number + 1].record()
    torch.cuda.synchronize()
    times = [start.elapsed_time(end) for start, end in zip(marks, marks[1:])]
    peak = torch.cuda.max_memory_allocated()
    print(json.dumps({"ms": times, "chunks": true_chunks(), "peak": peak}))


if __name__ == "__main__":
    _, way, example, *arguments, count, steady = sys.argv
    examples = Path(__file__).resolve().parents[2] / "examples"
    sys.argv = [str(examples / f"{example}.py"), *arguments, "--steps", count]
    sys.path.insert(0, str(examples))
    import training

    training.train = train
    runpy.run_path(sys.argv[0], run_name="__main__")
