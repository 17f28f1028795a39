"""`overspill explain` reads 1 GiB in under 40 s and 50 MiB, whatever the log's line lengths."""

from __future__ import annotations

import json
import random
import resource
import subprocess
import time
from pathlib import Path

from bench.support import on_cpu, print_table, verdict
from tests.cli.explain.logs import CASES
from tests.harness import GIB, MIB, OVERSPILL

SECONDS, MEMORY = 40, 50 * MIB
ERROR = "\n" + CASES["neighbour"][0]
STEP = "[rank0]: 2025-01-02 03:04:05 INFO step 120 loss 0.4312 lr 1e-05 memory allocated 7.1 GiB\n"
LOGS = {
    "Training lines": STEP.encode(),
    "One line of 1 GiB": STEP.strip().encode(),
    "Empty lines": b"\n",
    "Lines of 1 to 9 bytes": b"".join(
        b"x" * n + b"\n" for n in random.Random(1).choices(range(9), k=50_000)
    ),
    "Coloured progress bars": "\r\x1b[32m 12%|█▏   | 48/400 [00:31<03:50, 1.5it/s]\x1b[0m".encode(),
    "JSON lines": json.dumps({"log": STEP, "stream": "stderr"}).encode() + b"\n",
    "The same error throughout": CASES["too big"][0].encode(),
    "The same warning throughout": CASES["TF warning"][0].encode(),
    "Random bytes": random.Random(1).getrandbits(8 * MIB).to_bytes(MIB, "little"),
}


def measure(unit: bytes) -> tuple[float, float, int, str]:
    """Pipes in 1 GiB and then an error. Returns wall and CPU seconds, peak memory and the cause."""
    block = unit * (MIB // len(unit))
    start = time.monotonic()
    with subprocess.Popen(
        [OVERSPILL, "explain", "--json"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as process:
        assert process.stdin
        for _ in range(-(-GIB // len(block))):
            process.stdin.write(block)
        # Read while it lives: a child's rusage starts from the size of the Python that forked it.
        status = Path(f"/proc/{process.pid}/status").read_text()
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        cause = json.loads(process.communicate(ERROR.encode(), timeout=60)[0])["cause"]
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    peak = int(status.partition("VmHWM:")[2].split()[0]) * 1024
    return time.monotonic() - start, cpu, peak, cause


def main() -> bool:
    rows, all_met = [], True
    for name, unit in LOGS.items():
        wall, cpu, peak, cause = measure(unit)
        # CPU time, so that other work on the machine does not decide the result.
        met = cpu < SECONDS and peak < MEMORY and cause == "other-process"
        rows.append([name, f"{cpu:.1f} s", f"{wall:.1f} s", f"{peak / MIB:.1f} MiB", verdict(met)])
        all_met &= met
    header = ["Log", "CPU time", "Wall time", "Peak memory", "Under 40 s and 50 MiB"]
    print_table("explain on 1 GiB from a pipe", on_cpu(), header, rows)
    return all_met
