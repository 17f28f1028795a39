"""What the benchmarks share: running a job, and printing a table that says where it ran."""

from __future__ import annotations

import json
import platform
import subprocess
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from tests import harness


class Job(NamedTuple):
    output: str
    summary: dict[str, Any]  # the --summary JSON; empty for a job that ran alone


def run_job(
    command: Sequence[object],
    options: Sequence[object] | None = None,
    gpus: str = "1G",
    sim: Sequence[object] = (),
    env: Mapping[str, str] | None = None,
    timeout: int = 600,
) -> Job:
    """Runs a command under overspill with these options, or alone if they are None.

    `gpus` and `sim` describe the simulated machine, and are ignored on a card. A job that fails
    raises RuntimeError.
    """
    with tempfile.TemporaryDirectory() as folder:
        summary = Path(folder, "summary.json")
        under = [] if options is None else [harness.OVERSPILL, "--summary", summary, *options, "--"]
        result = harness.alone(*under, *command, gpus=gpus, sim=sim, env=env, timeout=timeout)
        if result.returncode:
            raise RuntimeError(f"{command} exited with {result.returncode}:\n{result.stderr}")
        return Job(result.stdout, json.loads(summary.read_text()) if under else {})


def on_gpu() -> str:
    """The label of figures that come from the GPU's clock."""
    if not harness.ON_CARD:
        return "simulated"
    query = ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader", "--id=0"]
    return f"measured on {subprocess.check_output(query, text=True).strip()}"


def on_cpu() -> str:
    """The label of figures that come from this computer's own clock."""
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return f"measured on {next(names, platform.machine())}"


def verdict(met: bool) -> str:
    return "met" if met else "MISSED"


def print_table(
    title: str, label: str, header: Sequence[str], rows: Iterable[Sequence[object]]
) -> None:
    """Prints a Markdown table. `label` is on_gpu() or on_cpu()."""
    print(f"### {title} ({label})\n")
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(str(cell) for cell in row), "|")
    print(flush=True)
