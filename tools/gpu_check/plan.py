"""The questions about NVIDIA's driver that its documentation leaves open, most decisive first.

Each trial is a process of its own, so a crash or a dead context is a finding like any other.
"""

from __future__ import annotations

import importlib.util
import os
import subprocess
import sys
from pathlib import Path
from typing import Callable, Iterable, Iterator, NamedTuple

from tests import harness
from tests.cuda.support import SKIPPED, about_driver, client
from tests.harness import BUILD, OVERSPILL, PROGRAMS

CHECK = BUILD / "lib/overspill-check"
OPERATORS = ("-m", "tools.experiments.operators")


class Trial(NamedTuple):
    label: str
    command: list[object]
    env: dict[str, str] = {}
    lacks: str = ""
    silent: bool = False  # Its output is of no interest; only whether it passed.


def each(name: str, *cases: str, program: Path = PROGRAMS / "experiment") -> list[Trial]:
    steps = [f"{name} {case}".strip() for case in cases or [""]]
    return [Trial(step, [program, *step.split()]) for step in steps]


def doctors_steps() -> dict[str, list[Trial]]:
    """What `overspill doctor --full` runs, by section: see src/check/plan.c."""
    sections: dict[str, list[Trial]] = {}
    # Not through the harness, whose time may be up: what is cut short must still be named.
    for line in subprocess.check_output([CHECK, "plan"], text=True).splitlines():
        title, options, step = line.split("\t")
        # Here the user has agreed to a full card.
        step += " fill" if step.startswith("pressure") else ""
        launcher = [OVERSPILL, "--quiet", *options.split()] if options else []
        sections.setdefault(title, []).append(Trial(step, [*launcher, CHECK, *step.split()]))
    return sections


def with_torch(
    label: str, *command: object, env: dict[str, str] | None = None, cards: int = 1
) -> list[Trial]:
    lacks = "" if importlib.util.find_spec("torch") else "needs PyTorch"
    lacks = lacks or ("needs two cards" if about_driver()[1] < cards else "")
    return [Trial(label, list(command), env or {}, lacks)]


def other_api(api: str, simulated: bool, *steps: str) -> list[Trial]:
    """In a dry run these would go past the simulator, to any real card that the machine has."""
    lacks = "needs a card" if simulated else ""
    return [Trial(s, [PROGRAMS / f"experiment-{api}", *s.split()], lacks=lacks) for s in steps]


def copy_forms() -> Iterator[Trial]:
    """All forms in one process, and in one process each only if that fails."""
    for place in ("numa", "mixed"):
        everything = client("copies", place)
        if harness.run(*everything).returncode == 0:
            yield Trial(f"every form in {place}", everything, silent=True)
            continue
        for form in harness.run(*client("copy_forms")).stdout.split():
            yield Trial(f"{form} in {place}", [*everything, form], silent=True)


def further_trials(simulated: bool) -> dict[str, Callable[[], Iterable[Trial]]]:
    """What takes a checkout, by section. A number alone adds to one of the doctor's sections."""
    python = sys.executable
    counter = {"LD_PRELOAD": str(PROGRAMS / "liblaunch_counter.so")}
    real_only = () if simulated else ("triton", "nccl")
    torchrun = (python, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2")
    return {
        "Experiment 1:": lambda: each("gemm", "host", program=CHECK),
        "Experiment 3:": copy_forms,
        "Experiment 4:": lambda: [] if simulated else each("moves", "256", program=CHECK),
        "Experiment 5: Whether all work passes through public calls": lambda: with_torch(
            "a training step", python, *OPERATORS, "seen", *real_only, env=counter
        ),
        "Experiment 6: PyTorch's cache, refused and never refused": lambda: [
            trial
            for setting in ("expandable_segments:False", "expandable_segments:True")
            for trial in with_torch(
                setting, python, *OPERATORS, "refusals", env={"PYTORCH_CUDA_ALLOC_CONF": setting}
            )
        ],
        "Experiment 11: Atomics and TMA": lambda: (
            each("atomics", "vram", "numa", "mixed", "pinned")
            + with_torch(
                "spilled operators", OVERSPILL, "--vram", "2M", python, *OPERATORS, "scatter"
            )
        ),
        "Experiment 12: Other processes and other cards": lambda: (
            each("share")
            + each("peer", "vram", "numa")
            + with_torch(
                "NCCL beside moves",
                *(OVERSPILL, "--vram", "320M", *torchrun, *OPERATORS, "all_reduce"),
                cards=2,
            )
        ),
        "Experiment 13: Vulkan's memory types": lambda: other_api(
            "vulkan", simulated, "types", "fill", "fill pageable", "shader"
        ),
        "Experiment 14: OpenCL's host buffers and eviction": lambda: other_api(
            "opencl", simulated, "host", "eviction"
        ),
    }


def sections(simulated: bool) -> Iterator[tuple[str, Iterator[Trial]]]:
    """Each title with its trials, which are worked out only when they are asked for."""
    shared, further = doctors_steps(), further_trials(simulated)

    def trials(title: str) -> Iterator[Trial]:
        yield from shared.get(title, [])
        for start, more in further.items():
            if title.startswith(start):
                yield from more()

    def number(title: str) -> int:
        return int(title.split()[1].rstrip(":")) if title.startswith("Experiment") else 0

    titles = [*shared, *(title for title in further if not title.endswith(":"))]
    return ((title, trials(title)) for title in sorted(titles, key=number))


def about_card() -> str:
    return str(harness.run(*client("about_card")).stdout.strip())


def library_path() -> str:
    """Users mostly have cuBLAS only inside PyTorch's wheels."""
    found = [
        str(library.parent)
        for folder in sys.path
        for library in Path(folder).glob("nvidia/*/lib/libcublas.so.1?")
    ]
    return ":".join(filter(None, [os.environ.get("LD_LIBRARY_PATH"), *found]))


def finding(trial: Trial) -> str:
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
