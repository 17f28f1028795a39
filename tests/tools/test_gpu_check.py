"""gpu-check and the demo, with the simulator playing the card."""

import re
import shutil
import sys
import tempfile
import unittest
from pathlib import Path

from tests import harness

CHECK = (sys.executable, "-m", "tools.gpu_check")


@harness.simulator_only
@harness.unsanitized_only
class GpuCheck(unittest.TestCase):
    def setUp(self):
        self.folder = Path(tempfile.mkdtemp(prefix="a copy "))
        self.addCleanup(shutil.rmtree, self.folder)
        self.report = self.folder / "report.md"

    def dry_run(self, *words, status=0, **how):
        result = harness.run(*CHECK, "--dry-run", "-o", self.report, *words, timeout=200, **how)
        self.assertEqual(result.returncode, status, result.stdout + result.stderr)
        self.assertIn(str(self.report), result.stdout)
        return self.report.read_text()

    def copy_of_the_build(self):
        for part in ("bin", "lib", "sim", "tests/bin"):
            ignore = shutil.ignore_patterns("CMakeFiles", "test_*", "*.a")
            shutil.copytree(harness.BUILD / part, self.folder / "build" / part, True, ignore)
        for part in ("tests", "tools", "python/layer"):
            shutil.copytree(harness.ROOT / part, self.folder / part)
        return {"cwd": self.folder, "env": {"OVERSPILL_BUILD": str(self.folder / "build")}}

    def test_with_no_card_it_says_so(self):
        result = harness.alone(*CHECK, "-o", self.report, gpus="none")
        self.assertEqual(result.returncode, 1)
        self.assertIn("no NVIDIA card", result.stderr)
        self.assertFalse(self.report.exists())

    def test_a_copied_build_runs_tests_and_names_what_it_skips(self):
        words = ("AJobThatFits.test_may_fill", "EachCallFails.test_with_pinned")
        report = self.dry_run(*words, **self.copy_of_the_build())
        self.assertIn("SIMULATED", report)
        self.assertIn("1 tests passed, 0 failed and 1 were skipped", report)
        self.assertRegex(report, "needs the simulator: cuda.test_properties.EachCallFails")

    def test_a_failure_is_reported(self):
        where = self.copy_of_the_build()
        (self.folder / "build/tests/bin/bystander").unlink()
        report = self.dry_run("test_does_nothing_until", status=1, **where)
        self.assertRegex(report, r"## Failed\s+cuda.test_interposing.TheLibrary.test_does_nothing")

    def test_the_time_limit_names_what_it_cut(self):
        report = self.dry_run("--minutes", "0", "test_legacy_ipc_keeps", "Experiment 8")
        self.assertIn("cut 2 tests or experiments short", report)
        self.assertRegex(report, "out of time: cuda.test_sharing")

    def test_every_experiment_runs(self):
        report = self.dry_run("Experiment ", "Staging")
        self.assertEqual(re.findall(r"## Experiment (\d+)", report), [str(n) for n in range(1, 15)])
        # By default the simulator refuses a copy across a border, and that has to show.
        self.assertRegex(report, r"dtod in mixed: stopped .*INVALID_VALUE")
        stopped = [line for line in report.splitlines() if "stopped" in line]
        self.assertEqual([line for line in stopped if "in mixed:" not in line], [])
        for known in (
            r"staging: the product is right",
            r"reread numa:\n +64 MiB read 1 times: 1[56]\.\d GB/s",
            r"every form in numa: right",
            r"with 0 MiB free: OUT_OF_MEMORY.*\n.* free: ok.* took 196608 KiB",
            r"cuCtxSynchronize( +900!){6}",
            r"replay after 2 moves: right",
            r"the other process's kernels wrote reads back right",
        ):
            self.assertRegex(report, known)

    def test_the_launch_counter_sees_each_way_in(self):
        script = (
            "import ctypes as c\n"
            "cuda = c.CDLL('libcuda.so.1'); found = c.c_void_p()\n"
            "cuda.cuMemsetD8_v2(0, 0, 0)\n"
            "cuda.cuGetProcAddress_v2(b'cuMemcpy', c.byref(found), 12000, 0, None)\n"
            "c.CFUNCTYPE(c.c_int)(found.value)(); c.CDLL(None).cuMemcpyAsync(0, 0, 0, 0)\n"
            "print(*(c.c_ulong * 3).in_dll(c.CDLL(None), 'launch_counters'))"
        )
        env = {"LD_PRELOAD": str(harness.PROGRAMS / "liblaunch_counter.so")}
        result = harness.alone(sys.executable, "-c", script, env=env)
        self.assertEqual(result.stdout, "0 2 1\n", result.stderr)

    @unittest.skipUnless(shutil.which("ptxas"), "needs ptxas from the CUDA toolkit")
    def test_every_kernel_assembles(self):
        modules = harness.run(*harness.machine(), harness.PROGRAMS / "experiment", "ptx").stdout
        modules += (
            harness.run(harness.BUILD / "lib/overspill-check", "refusal", "ptx").stdout + "\0"
        )
        self.assertEqual(modules.count("\0"), 7)
        for module in modules.split("\0")[:-1]:
            source = self.folder / "module.ptx"
            source.write_text(module)
            result = harness.run("ptxas", "-arch=sm_90", source, "-o", self.folder / "module.cubin")
            self.assertEqual(result.returncode, 0, result.stderr)

    def test_the_demo_dies_alone_and_then_finishes(self):
        result = harness.run(harness.ROOT / "scripts/demo")
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertRegex(result.stdout, r"(?s)(SIMULATED|your GPU).*OUT_OF_MEMORY.*match the CPU's")
