"""`import overspill` and `python -m overspill`."""

import json
import shutil
import signal
import sys
import tempfile
import unittest
from pathlib import Path

from tests import harness
from tests.harness import MIB, ROOT
from tests.python.job import BLOCK

FINDS_MODULES = {"PYTHONPATH": f"{ROOT / 'python'}:{ROOT / 'tests/python'}"}
PRELUDE = """
import dataclasses, json, overspill
from job import Job
def show():
    print(json.dumps({"active": overspill.active(), **dataclasses.asdict(overspill.stats())}))
"""
ZEROS = dict.fromkeys(
    [
        "vram_bytes",
        "spilled_bytes",
        "peak_vram_bytes",
        "peak_spilled_bytes",
        "peak_total_bytes",
        "staged_bytes",
        "migrated_bytes",
    ],
    0,
)
ZEROS.update(spill_cost=None, spill_cost_settled=False)


class Stats(unittest.TestCase):
    def shown(self, start, script, **how):
        result = start(sys.executable, "-c", PRELUDE + script, env=FINDS_MODULES, **how)
        self.assertEqual(result.returncode, 0, result.stderr)
        return [json.loads(line) for line in result.stdout.splitlines()]

    def test_harmless_without_the_library(self):
        shown = self.shown(harness.alone, "show(); Job().hold(1); show()")
        self.assertEqual(shown, [{"active": False, **ZEROS}] * 2)

    def test_asking_does_not_load_cuda(self):
        script = "show(); assert 'libcuda' not in open('/proc/self/maps').read()"
        self.assertEqual(self.shown(harness.overspill, script), [{"active": True, **ZEROS}])

    @harness.unsanitized_only
    def test_a_bad_variable_is_an_exception_that_the_script_can_catch(self):
        script = "import overspill\ntry: overspill.stats()\nexcept ValueError as e: print(e)"
        preload = {"LD_PRELOAD": str(harness.LIBRARY), "OVERSPILL_RAM": 'a "lot"'}
        result = harness.run(sys.executable, "-c", script, env={**FINDS_MODULES, **preload})
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        self.assertIn("OVERSPILL_RAM='a \"lot\"': ", result.stdout)

    def test_policy_off_is_not_active(self):
        shown = self.shown(harness.overspill, "show(); Job(); show()", options=["--policy", "off"])
        self.assertEqual([state["active"] for state in shown], [False, False])

    def test_figures_follow_the_job(self):
        script = "j = Job(); j.hold(2); show(); j.hold(4); show(); j.check_and_free(); show()"
        fits, full, freed = self.shown(harness.overspill, script, options=["--vram", "256M"])
        self.assertEqual((fits["vram_bytes"], fits["spilled_bytes"]), (2 * BLOCK, 0))
        self.assertEqual(full["vram_bytes"] + full["spilled_bytes"], 6 * BLOCK)
        self.assertLessEqual(full["vram_bytes"], 256 * MIB)
        self.assertEqual((freed["vram_bytes"], freed["spilled_bytes"]), (0, 0))
        self.assertEqual(freed["peak_total_bytes"], 6 * BLOCK)
        self.assertGreaterEqual(freed["peak_vram_bytes"], full["vram_bytes"])
        self.assertGreaterEqual(freed["peak_spilled_bytes"], full["spilled_bytes"])

    def test_a_forked_worker_does_not_report_its_parents_memory(self):
        script = "import os; j = Job(); j.hold(1); os.wait() if os.fork() else show()"
        self.assertEqual(self.shown(harness.overspill, script), [{"active": True, **ZEROS}])


class Command(unittest.TestCase):
    """Under a prefix laid out as pip's --target leaves it."""

    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.prefix = Path(folder.name, "my packages")
        shutil.copytree(ROOT / "python/overspill", self.prefix / "overspill")
        self.library = self.prefix / "libexec/overspill/liboverspill.so"
        for source, copy in [
            (harness.OVERSPILL, self.prefix / "bin/overspill"),
            (harness.LIBRARY, self.library),
        ]:
            copy.parent.mkdir(parents=True)
            shutil.copy(source, copy)

    def python(self, *words):
        return harness.run(sys.executable, *words, env={"PYTHONPATH": str(self.prefix)})

    def test_arguments_and_status_pass_through(self):
        result = self.python("-m", "overspill", "sh", "-c", 'echo "$0"; exit 7', "a  'b'")
        self.assertEqual((result.returncode, result.stdout), (7, "a  'b'\n"))

    def test_the_job_does_not_inherit_the_signals_that_python_ignores(self):
        result = self.python("-m", "overspill", "grep", "SigIgn", "/proc/self/status")
        ignored = int(result.stdout.split()[1], 16)
        for number in (signal.SIGPIPE, signal.SIGXFSZ):
            self.assertFalse(ignored >> (number - 1) & 1, number)

    def test_library_path(self):
        result = self.python("-c", "import overspill; print(overspill.library_path())")
        self.assertEqual(result.stdout, f"{self.library}\n")

    def test_a_broken_install_is_named(self):
        if Path(sys.prefix, "libexec/overspill").exists():
            self.skipTest("this Python has an overspill of its own")
        self.library.unlink()
        result = self.python("-m", "overspill", "true")
        self.assertEqual(result.returncode, 125)
        self.assertIn("install overspill again", result.stderr)
