"""Finds the test suites and runs them, within the harness's deadline."""

from __future__ import annotations

import time
import unittest
from typing import Callable, Iterator

from tests import harness

# The first two say most about a card. The others install things, or run at another time.
FIRST = ["cuda", "cublas"]
LEFT_OUT = {"pytorch", "packages", "tools", "card", "real"}


def areas() -> list[str]:
    found = {path.parent.name for path in harness.ROOT.glob("tests/*/test_*.py")}
    return FIRST + sorted(found - LEFT_OUT - set(FIRST))


def short_name(test: unittest.TestCase) -> str:
    return test.id().replace("tests.", "", 1)


class Outcomes(unittest.TestResult):
    def __init__(self) -> None:
        super().__init__()
        self.passed: list[unittest.TestCase] = []

    def addSuccess(self, test: unittest.TestCase) -> None:
        self.passed.append(test)

    def problems(self) -> list[tuple[unittest.TestCase, str]]:
        return self.failures + self.errors

    def out_of_time(self) -> int:
        return sum(reason == harness.OUT_OF_TIME for _, reason in self.skipped)

    def tally(self) -> str:
        failed, skipped = len(self.problems()), len(self.skipped)
        return f"{len(self.passed)} tests passed, {failed} failed and {skipped} were skipped"


def tests_in(suite: unittest.TestSuite) -> Iterator[unittest.TestCase]:
    for item in suite:
        yield from tests_in(item) if isinstance(item, unittest.TestSuite) else [item]


def run(names: list[str], chosen: Callable[[str], bool], outcomes: Outcomes) -> None:
    for area in names:
        for path in sorted(harness.ROOT.glob(f"tests/{area}/**/test_*.py")):
            module = ".".join(path.relative_to(harness.ROOT).with_suffix("").parts)
            late = time.monotonic() >= harness.deadline
            # Loading may start programs, and must work in order to name what is skipped.
            deadline, harness.deadline = harness.deadline, float("inf")
            loaded = unittest.defaultTestLoader.loadTestsFromName(module)
            harness.deadline = deadline
            tests = [test for test in tests_in(loaded) if chosen(test.id())]
            if late:
                outcomes.skipped += [(test, harness.OUT_OF_TIME) for test in tests]
            elif tests:
                before = len(outcomes.problems())
                unittest.TestSuite(tests).run(outcomes)
                failed = len(outcomes.problems()) - before
                print(f"{module}: {f'{failed} FAILED' if failed else 'ok'}", flush=True)
