"""Runs the tests and the driver experiments on a real card, and writes one report."""

from __future__ import annotations

import argparse
import os
import platform
import sys
import time
import unittest
from pathlib import Path
from typing import Callable

# The suites read this as they are imported.
os.environ["TEST_ON_CARD"] = "1"

from tests import harness  # noqa: E402
from tools.gpu_check import plan, suites  # noqa: E402
from tools.gpu_check.report import Report  # noqa: E402

# The share of the time by which each part must have ended. What one leaves, the next may use.
SUITES_END, FRAMEWORKS_END = 0.45, 0.75


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 -m tools.gpu_check", description=__doc__)
    parser.add_argument(
        "only", nargs="*", metavar="WORD", help="run only what has one of these words in its name"
    )
    parser.add_argument("-o", "--output", type=Path, default=harness.BUILD / "gpu-check.md")
    parser.add_argument("--minutes", type=float, default=7.5, help="the time limit (default 7.5)")
    parser.add_argument(
        "--dry-run", action="store_true", help="let the simulator play the real card"
    )
    return parser.parse_args()


def describe_machine(report: Report, card: str) -> None:
    report.section("Machine")
    report.text(f"{card}\n{platform.platform()}, Python {platform.python_version()}")
    report.text(harness.run(harness.OVERSPILL, "--version").stdout)
    doctor = harness.run(harness.OVERSPILL, "doctor", "--json")
    report.text(doctor.stdout + doctor.stderr)


def run_experiments(report: Report, chosen: Callable[[str], bool]) -> int:
    """Returns how many of them the time limit cut short."""
    cut_short = 0
    for title, trials in plan.sections(report.simulated):
        if not chosen(title):
            continue
        print(title, flush=True)
        report.section(title)
        try:
            for trial in trials:
                report.finding(trial.label, plan.finding(trial))
        except unittest.SkipTest as reason:
            report.text(f"skipped: {reason}")
            cut_short += 1
    return cut_short


def main() -> int:
    start = time.monotonic()
    arguments = parse_arguments()
    if not (harness.PROGRAMS / "client").exists():
        sys.exit(f"gpu-check: there is no build in {harness.BUILD}; run make first")
    card = plan.about_card()
    simulated = "simulated" in card
    if arguments.dry_run and not simulated:
        again = [sys.executable, "-m", "tools.gpu_check", *sys.argv[1:]]
        machine = [harness.SIMGPU, "--gpus", "8G,8G", "--p2p", "--"]
        os.execve(harness.SIMGPU, [*machine, *again], harness.environment())
    if not card:
        sys.exit(
            "gpu-check: no NVIDIA card was found, so nothing was checked. "
            "`make test` runs the same tests on the simulator."
        )

    def chosen(name: str) -> bool:
        return not arguments.only or any(word.lower() in name.lower() for word in arguments.only)

    def allow(share: float) -> None:
        harness.deadline = start + share * arguments.minutes * 60

    try:
        report = Report(arguments.output, simulated)
    except OSError as error:
        sys.exit(f"gpu-check: cannot write {arguments.output}: {error.strerror}")
    print(f"Checking {card}", flush=True)
    outcomes = suites.Outcomes()
    verdict = "The check was interrupted."
    try:
        describe_machine(report, card)
        allow(SUITES_END)
        suites.run(suites.areas(), chosen, outcomes)
        allow(FRAMEWORKS_END)
        suites.run(["card"], chosen, outcomes)
        allow(1)
        late = outcomes.out_of_time() + run_experiments(report, chosen)
        verdict = f"{outcomes.tally()} in {time.monotonic() - start:.0f} s."
        if late:
            verdict += f" The time limit cut {late} tests or experiments short; see --minutes."
    finally:
        report.write(verdict, outcomes)
        print(f"{verdict}\nThe report is in {arguments.output}")
    return 0 if outcomes.wasSuccessful() else 1


if __name__ == "__main__":
    sys.exit(main())
