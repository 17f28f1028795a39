"""One large product on spilled operands, and what the hooks cost a job that fits."""

from __future__ import annotations

import sys

from bench import support
from tests import harness

SIDE = 4096
RATIO_TARGET = 1.2
NANOSECONDS_TARGET = 50


def cubed(kind: str, policy: str | None) -> list[float]:
    """Milliseconds of the product, and of one crossing. Under a policy, every operand spills."""
    options = ["--policy", policy, "--vram", "1M"] if policy else None
    command = [sys.executable, "-m", "tests.cublas.jobs", "cubed", SIDE, kind]
    job = support.run_job(command, options, gpus="8G", env={"PYTHONPATH": str(harness.ROOT)})
    return [float(word) for word in job.output.split()]


def large_product() -> bool:
    rows, all_met = [], True
    for name, kind in [("fp32", "F32"), ("bf16", "BF16")]:
        in_vram, crossing = cubed(kind, None)
        spill, stage, auto = (cubed(kind, policy)[0] for policy in ("spill", "stage", "auto"))
        ratio = max(stage, auto) / (in_vram + crossing)
        all_met &= ratio <= RATIO_TARGET
        times = [f"{each:.1f}" for each in (in_vram, crossing, spill, stage, auto)]
        rows.append([name, *times, f"{ratio:.2f}", support.verdict(ratio <= RATIO_TARGET)])
    header = [
        "Type",
        "In VRAM",
        "One crossing",
        "spill",
        "stage",
        "auto",
        "Staged / (VRAM + crossing)",
        f"At most {RATIO_TARGET}",
    ]
    support.print_table(f"A {SIDE}-cubed product, in ms", support.on_gpu(), header, rows)
    return all_met


def call_cost() -> bool:
    job = support.run_job([harness.PROGRAMS / "bench_stage_calls"], [])
    costs = [float(word) for word in job.output.split()]
    rows = [
        [way, f"{cost:.0f}", support.verdict(cost < NANOSECONDS_TARGET)]
        for way, cost in zip(["Linked", "Found with dlsym"], costs)
    ]
    header = ["cublasGemmEx", "Added ns", f"Under {NANOSECONDS_TARGET}"]
    support.print_table("A cuBLAS call in a job that fits", support.on_cpu(), header, rows)
    return max(costs) < NANOSECONDS_TARGET


def main() -> bool:
    return all([large_product(), call_cost()])
