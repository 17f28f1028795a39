#!/usr/bin/env python3
"""Runs each example job alone and under overspill, on its simulated card, and prints a table.

The exit status is 1 if any job did not finish under overspill.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

EXAMPLES = Path(__file__).resolve().parent
BUILD = Path(os.environ.get("OVERSPILL_BUILD", EXAMPLES.parent / "build"))
GIB = 1 << 30
TIME_LIMIT = "30m"

PYTHON = ["python"]
ACCELERATE = ["accelerate", "launch", "--num_processes=1", "--num_machines=1"]
ACCELERATE += ["--mixed_precision=bf16", "--dynamo_backend=no"]
DRIVER_525 = ["--driver", "12.0"]


class Job(NamedTuple):
    cards: str
    launcher: list[str]
    script: str
    arguments: list[str] = []
    machine: list[str] = []


JOBS = {
    "sdxl-lora": Job("7.8G", ACCELERATE, "sdxl_lora.py"),
    "sdxl-finetune": Job("23.6G", PYTHON, "sdxl_finetune.py"),
    "dreambooth": Job("7.8G", PYTHON, "dreambooth.py"),
    "gpt": Job("11.7G", PYTHON, "gpt_finetune.py"),
    "gpt-driver-525": Job("11.7G", PYTHON, "gpt_finetune.py", machine=DRIVER_525),
    "gpt-xl-driver-525": Job(
        "23.6G,23.6G",
        PYTHON,
        "gpt_finetune.py",
        ["--model=gpt2-xl", "--batch=1", "--checkpoint-at=-1"],
        DRIVER_525,
    ),
}


class Outcome(NamedTuple):
    status: int
    output: str
    real_ram_bytes: int


def run(job: Job, small: bool, wrapper: list[str]) -> Outcome:
    cards = "1G" if small else job.cards
    command = ["timeout", TIME_LIMIT, str(BUILD / "bin/simgpu"), "--gpus", cards, "--ram", "64G"]
    command += [*job.machine, "--", *wrapper, str(BUILD / "torch/bin" / job.launcher[0])]
    command += [*job.launcher[1:], str(EXAMPLES / job.script), *job.arguments]
    command += ["--small", "--steps=3"] if small else []
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(command, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.WEXITSTATUS(status) if os.WIFEXITED(status) else 1
        log.seek(0)
        return Outcome(process.returncode, log.read(), usage.ru_maxrss * 1024)


def fate(alone: Outcome) -> str:
    if alone.status == 0:
        return "fits"
    error = re.search(
        r"OutOfMemoryError: CUDA out of memory. Tried to allocate (\S+ \w+)", alone.output
    )
    if not error:
        return "failed: " + alone.output.strip().rpartition("\n")[2]
    places = {
        "in checkpoint": "the checkpoint",
        "_foreach_sqrt": "AdamW's `foreach_sqrt`",
        "optimizer.step()": "the optimizer",
        "in backward": "the backward pass",
    }
    place = next(
        (name for sign, name in places.items() if sign in alone.output), "the forward pass"
    )
    return f"`OutOfMemoryError` asking for {error[1]} in {place}"


def compare(job: Job, small: bool) -> list[str] | None:
    """A row of the table, or None if the job did not finish under overspill."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "summary.json")
        rescued = run(job, small, [str(BUILD / "bin/overspill"), "--summary", str(path), "--"])
        peak = re.search(r"finished: peak (\S+ GiB)", rescued.output)
        if rescued.status or not peak:
            print(rescued.output, file=sys.stderr)
            return None
        spilled = json.loads(path.read_text())["peak_spilled_bytes"]
    cards = "1G" if small else job.cards
    return [
        cards.replace("G", " GiB").replace(",", " + "),
        peak[1],
        fate(run(job, small, [])),
        f"{spilled / GIB:.2f} GiB",
        f"{rescued.real_ram_bytes / GIB:.1f} GiB",
        "simulated",
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"of {', '.join(JOBS)} (all)")
    parser.add_argument("--small", action="store_true", help="reduced models on a 1 GiB card")
    args = parser.parse_args()
    if unknown := [name for name in args.jobs if name not in JOBS]:
        parser.error(f"no job is called {unknown[0]}; choose from {', '.join(JOBS)}")
    if not (BUILD / "torch/bin/python").exists():
        parser.error("PyTorch is not installed; run `make torch` first")

    print("| Job | Card | Peak demand | Alone | Spilled | Real RAM used | Source |")
    print("| --- " * 7 + "|")
    status = 0
    for name in args.jobs or JOBS:
        row = compare(JOBS[name], args.small)
        print("|", " | ".join([name, *(row or ["FAILED under overspill"])]), "|", flush=True)
        status |= row is None
    return status


if __name__ == "__main__":
    sys.exit(main())
