"""Runs someone else's training script, and prints as JSON its step times and peak demand.

python -m bench.jobs.timed SCRIPT ARGS...
"""

from __future__ import annotations

import json
import runpy
import sys

import simcost
import torch
from torch.optim.optimizer import register_optimizer_step_post_hook

marks: list[torch.cuda.Event] = []


def mark(*_: object) -> None:
    marks.append(torch.cuda.Event(enable_timing=True))
    marks[-1].record()


if __name__ == "__main__":
    del sys.argv[0]
    register_optimizer_step_post_hook(mark)
    with simcost.Costs():
        runpy.run_path(sys.argv[0], run_name="__main__")
    torch.cuda.synchronize()
    times = [start.elapsed_time(end) for start, end in zip(marks, marks[1:])]
    print(json.dumps({"ms": times, "peak": torch.cuda.max_memory_allocated()}))
