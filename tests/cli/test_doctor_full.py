"""`doctor --full` runs every step whatever the others do, and its report is fit to publish."""

import getpass
import json
import re
import socket
import tempfile
import unittest
from pathlib import Path

from tests import harness
from tests.harness import OVERSPILL

# Stands in for a Python that has PyTorch: what it prints depends on whether overspill runs it.
FAKE_PYTHON = """#!/bin/sh
[ "$1" = -c ] && exit 0
[ -z "$OVERSPILL_VRAM" ] && echo '{alone}' && exit 0
{capped}
"""


def outcome(digest, step_ms):
    found = {"torch": "2.9", "digest": digest, "learned": True, "step_ms": step_ms}
    return json.dumps({**found, "peak_bytes": 80 * harness.MIB})


@harness.simulator_only
class Full(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory(prefix="my files ")
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def doctor(self, *options, status, **how):
        how.update(env={"PATH": str(self.folder), **how.get("env", {})}, cwd=self.folder)
        result = harness.alone(OVERSPILL, "doctor", "--full", *options, timeout=200, **how)
        self.assertEqual(result.returncode, status, result.stdout + result.stderr)
        self.assertIn("The report is in overspill-doctor.md", result.stdout)
        return (self.folder / "overspill-doctor.md").read_text()

    def with_pytorch(self, capped):
        python = self.folder / "python3"
        python.write_text(FAKE_PYTHON.format(alone=outcome("aa", 10), capped=capped))
        python.chmod(0o755)

    def step(self, report, label):
        return " ".join(re.search(f"`{label}`\n\n((    .*\n)*)", report)[1].split())

    @harness.unsanitized_only
    def test_a_healthy_card(self):
        check = harness.BUILD / "lib/overspill-check"
        self.with_pytorch(f"'{check}' spill plain && echo '{outcome('aa', 15)}'")
        report = self.doctor(status=0, gpus="8G", sim=["--link-speed", "12"])
        self.assertIn("12 passed and 0 failed, with 0 skipped. 0 of the questions", report)
        numbers = re.findall(r"## Experiment (\d+)", report)
        self.assertEqual(numbers, ["1", "2", "3", "4", "7", "8", "9", "10"])
        for label, pattern in {
            "staging": "the product is right, with .* staged",
            "link": r"^1[12]\.\d GB/s to the card",
            "forms mixed": "0 of 18 tries right",  # The simulator refuses to cross a border.
            "copies": "18 of 18 tries right",
            "moves 32": "a move takes",
            "pressure local": r"^with 7\d\d\d MiB free.* took 196608 KiB",  # It was not filled.
            "training": "1.50 times as long; 32 MiB spilled .* same bits",
        }.items():
            self.assertRegex(self.step(report, label), pattern)

    @harness.unsanitized_only
    def test_crashes_hangs_and_wrong_bits_are_findings(self):
        self.with_pytorch(f"echo '{outcome('bb', 15)}'")
        failures = "cuMemAllocAsync=SEGV,cuIpcOpenMemHandle=SEGV,cuDevicePrimaryCtxReset=SEGV"
        sim = ["--fail", f"{failures},cuModuleLoadData:2=HANG", "--driver", "12.4"]
        # Each step that loads a second module hangs; one second is too short for a loaded machine.
        report = self.doctor("--timeout", "3", status=1, gpus="2G", sim=sim)
        self.assertRegex(self.step(report, "attributes plain"), "^new: .* stopped: it crashed")
        self.assertEqual(self.step(report, "refusal"), "stopped: no answer within 3 s")
        self.assertRegex(self.step(report, "move alone"), "^skipped: this driver")
        self.assertRegex(self.step(report, "pressure local"), "^with 0 MiB free: OUT_OF_MEMORY")
        self.assertRegex(self.step(report, "training"), "FAILED: WRONG BYTES")

    def test_the_report_names_nobody_and_no_path(self):
        (self.folder / "libcuda.so.1").write_text("not a library")
        env = {"LD_LIBRARY_PATH": str(self.folder)}
        result = harness.run(OVERSPILL, "doctor", "--full", env=env, cwd=self.folder)
        self.assertIn(str(self.folder), result.stdout)
        report = (self.folder / "overspill-doctor.md").read_text()
        self.assertIn("does not work: <path>: file too short", report)
        self.assertIn("nothing more was checked", report)

        names = f"{getpass.getuser()}@{socket.gethostname()}\x1b[2J"
        env = {"CUDA_VISIBLE_DEVICES": names}
        report = self.doctor(status=1, env=env)
        self.assertIn("<name>@<name>\\x1b[2J", report)

    def test_a_report_that_cannot_be_written_is_refused_at_once(self):
        for options, message in (
            (["--full", "-o", self.folder], "Is a directory"),
            (["-o", "report.md"], "give --full too"),
        ):
            result = harness.alone(OVERSPILL, "doctor", *options)
            self.assertEqual((result.returncode, result.stdout), (125, ""))
            self.assertIn(message, result.stderr)
