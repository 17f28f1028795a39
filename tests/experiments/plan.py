"""The questions about NVIDIA's driver that its documentation leaves open, most decisive first.

Each trial is a process of its own, so a crash or a dead context is a finding like any other.
"""

import importlib.util
import os
import sys
from pathlib import Path
from typing import NamedTuple

from tests import harness
from tests.cuda.support import SKIPPED, about_driver, client
from tests.harness import OVERSPILL, PROGRAMS

HOST_PLACES = ("numa", "host", "pinned")
OPERATORS = ("-m", "tests.experiments.operators")


class Trial(NamedTuple):
    label: str
    command: list
    env: dict = {}
    lacks: str = ""
    silent: bool = False  # Its output is of no interest; only whether it passed.


def each(name, *cases):
    program = [PROGRAMS / "experiment", *(["--sparse"] if name == "moves" else []), name]
    return [Trial(f"{name} {case}".strip(), [*program, *case.split()]) for case in cases or [""]]


def with_torch(label, *command, env=None, cards=1):
    lacks = "" if importlib.util.find_spec("torch") else "needs PyTorch"
    lacks = lacks or ("needs two cards" if about_driver()[1] < cards else "")
    return [Trial(label, list(command), env or {}, lacks)]


def copy_forms():
    """All forms in one process, and in one process each only if that fails."""
    for place in ("numa", "mixed"):
        everything = client("copies", place)
        if harness.run(*everything).returncode == 0:
            yield Trial(f"every form in {place}", everything, silent=True)
            continue
        for form in harness.run(*client("copy_forms")).stdout.split():
            yield Trial(f"{form} in {place}", [*everything, form], silent=True)


def experiments(simulated):
    """Each question, with a function that gives its trials."""
    python = sys.executable
    counter = {"LD_PRELOAD": str(PROGRAMS / "liblaunch_counter.so")}
    real_only = () if simulated else ("triton", "nccl")
    torchrun = (python, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2")
    return {
        "Kernels that read host memory in place": lambda: (
            each("reread", "vram", *HOST_PLACES) + each("gemm", *HOST_PLACES)
        ),
        "Host backing, also with the NUMA system calls denied": lambda: each(
            "backing", "numa", "host", "numa denied", "host denied"
        ),
        "Copies and memsets in host backing and across borders": lambda: [
            *each("blocking", "vram", "numa", "mixed"),
            *copy_forms(),
        ],
        "The cost of VMM calls and of a move": lambda: (
            each("vmm_costs", "vram", "numa") + each("moves", "2", "32", "256")
        ),
        "Whether all work passes through public calls": lambda: with_torch(
            "a training step", python, *OPERATORS, "seen", *real_only, env=counter
        ),
        "PyTorch's cache, refused and never refused": lambda: [
            trial
            for setting in ("expandable_segments:False", "expandable_segments:True")
            for trial in with_torch(
                setting, python, *OPERATORS, "refusals", env={"PYTORCH_CUDA_ALLOC_CONF": setting}
            )
        ],
        "The driver's own needs on a full card": lambda: each(
            "pressure", "kernel", "local", "module", "graph", "mapping", "cublas"
        ),
        "Who is charged for host memory": lambda: each("accounting", *HOST_PLACES),
        "Captures, and replays after a move": lambda: (
            each("capture_rules") + each("replay", "vram numa", "numa vram")
        ),
        "Pointer attributes": lambda: each("attributes", "plain", "vram", "mixed", *HOST_PLACES),
        "Atomics and TMA": lambda: (
            each("atomics", "vram", "numa", "mixed", "pinned")
            + with_torch(
                "spilled operators", OVERSPILL, "--vram", "2M", python, *OPERATORS, "scatter"
            )
        ),
        "Other processes and other cards": lambda: (
            each("share")
            + each("peer", "vram", "numa")
            + with_torch(
                "NCCL beside moves",
                *(OVERSPILL, "--vram", "320M", *torchrun, *OPERATORS, "all_reduce"),
                cards=2,
            )
        ),
    }


def about_card():
    return harness.run(*client("about_card")).stdout.strip()


def library_path():
    """Users mostly have cuBLAS only inside PyTorch's wheels."""
    found = [
        str(library.parent)
        for folder in sys.path
        for library in Path(folder).glob("nvidia/*/lib/libcublas.so.1?")
    ]
    return ":".join(filter(None, [os.environ.get("LD_LIBRARY_PATH"), *found]))


def finding(trial):
    """Runs a trial, and returns what it showed."""
    if trial.lacks:
        return f"skipped: {trial.lacks}"
    env = {"LD_LIBRARY_PATH": library_path(), **trial.env}
    try:
        result = harness.run(*trial.command, env=env, timeout=45, cwd=harness.ROOT)
    except AssertionError:
        return "stopped: no answer in 45 s"
    output, errors = result.stdout.rstrip().splitlines(), result.stderr.strip().splitlines()
    if result.returncode == 0:
        return "right" if trial.silent else "\n".join(output)
    how = "skipped" if result.returncode == SKIPPED else f"stopped with status {result.returncode}"
    if trial.silent:
        return f"{how} at '{''.join(output[-1:])}': {''.join(errors[-1:])}"
    return "\n".join([*output, f"{how}: {''.join(errors[-1:])}"])
