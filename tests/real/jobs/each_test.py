"""Runs someone else's tests with pytest, and carries on after one that crashes or hangs.

    each_test.py OUTCOMES_FILE [--full-card] PYTEST_ARGUMENTS...

The file gets a JSON line [test, outcome] as each test starts, and another as it ends.
--full-card first fills the card with idle memory, so that the tests' own has to spill or evict it.
"""

import ctypes
import faulthandler
import json
import os
import sys
from pathlib import Path

PATIENCE_SECONDS = 120


def read_outcomes(path):
    return dict(map(json.loads, Path(path).read_text().splitlines()))


class Recorder:
    def __init__(self, path):
        self.path = path
        self.outcomes = read_outcomes(path)

    def record(self, test, outcome):
        self.outcomes[test] = outcome
        with open(self.path, "a") as file:
            print(json.dumps([test, outcome]), file=file)

    @staticmethod
    def name(node):
        return node.rpartition(".py::")[0].rpartition("/")[2] + "::" + node.rpartition(".py::")[2]

    def pytest_collection_modifyitems(self, items):
        items[:] = [item for item in items if self.name(item.nodeid) not in self.outcomes]

    def pytest_runtest_logstart(self, nodeid):
        self.record(self.name(nodeid), "crashed")
        self.seen = set()
        faulthandler.dump_traceback_later(PATIENCE_SECONDS, exit=True, file=sys.__stderr__)

    def pytest_runtest_logreport(self, report):
        self.seen.add(report.outcome)

    def pytest_runtest_logfinish(self, nodeid):
        self.record(self.name(nodeid), min(self.seen, key=["failed", "skipped", "passed"].index))


def fill_the_card():
    cuda = ctypes.CDLL("libcuda.so.1")
    context, free, total = ctypes.c_void_p(), ctypes.c_size_t(), ctypes.c_size_t()
    assert not cuda.cuInit(0)
    assert not cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
    assert not cuda.cuCtxPushCurrent_v2(context)
    assert not cuda.cuMemGetInfo_v2(ctypes.byref(free), ctypes.byref(total))
    assert not cuda.cuMemAlloc_v2(ctypes.byref(ctypes.c_uint64()), free)
    assert not cuda.cuCtxPopCurrent_v2(ctypes.byref(context))


def run_the_rest(path, arguments):
    import pytest

    if arguments[0] == "--full-card":
        fill_the_card()
        del arguments[0]
    options = ["-q", "--tb=short", "-p", "no:cacheprovider", "-p", "no:faulthandler"]
    status = pytest.main([*options, *arguments], plugins=[Recorder(path)])
    sys.exit(status not in (0, pytest.ExitCode.TESTS_FAILED, pytest.ExitCode.NO_TESTS_COLLECTED))


def main(path, *arguments):
    Path(path).write_text("")
    while True:
        before = len(read_outcomes(path))
        if not os.fork():
            run_the_rest(path, list(arguments))
        status = os.wait()[1]
        if not status or len(read_outcomes(path)) == before:
            sys.exit(bool(status))


if __name__ == "__main__":
    main(*sys.argv[1:])
