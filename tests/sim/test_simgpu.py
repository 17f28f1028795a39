"""The simgpu command, the machine that it presents, and NVML."""

import signal
import sys
import time
import unittest
from pathlib import Path

from tests import harness
from tests.sim.test_driver import CASES, case

NVML = """
from ctypes import *
nvml = CDLL("libnvidia-ml.so.1")
card, memory, count, text = c_void_p(), (c_uint64 * 3)(), c_uint(4), create_string_buffer(96)
processes = (c_uint64 * 12)()
assert nvml.nvmlDeviceGetCount_v2(byref(count)) == 1
assert not nvml.nvmlInit_v2() and not nvml.nvmlDeviceGetHandleByIndex_v2(1, byref(card))
assert not nvml.nvmlDeviceGetMemoryInfo(card, memory) and not nvml.nvmlDeviceGetUUID(card, text, 96)
assert not nvml.nvmlDeviceGetComputeRunningProcesses_v2(card, byref(count), processes)
print(text.value.decode(), memory[0] >> 20, memory[2] >> 20, count.value, processes[1] >> 20)
"""


def shell(script, **how):
    return harness.alone("sh", "-c", script, **how)


@harness.simulator_only
class Command(unittest.TestCase):
    def test_it_is_transparent(self):
        self.assertEqual(shell("exit 7").returncode, 7)
        self.assertEqual(shell("kill -TERM $$").returncode, -signal.SIGTERM)
        script = "cat; ls /proc/$$/fd; grep SigBlk /proc/self/status; wait"
        self.assertEqual(
            shell(script, stdin="hello").stdout,
            harness.run("sh", "-c", script, stdin="hello").stdout,
        )

    def test_its_own_errors(self):
        self.assertEqual(harness.alone("/no/such/command").returncode, 127)
        self.assertEqual(harness.alone("/").returncode, 126)
        for options, cause in [
            ("--gpus 2X", "--gpus"),
            ("--driver 12.7", "12.6, 12.8"),
            ("--set border-copy=maybe", "border-copy"),
            ("--fail cuInit:x", "--fail"),
            ("--fastest 1", "--fastest"),
        ]:
            result = harness.alone("true", sim=options.split())
            self.assertEqual(result.returncode, 125)
            self.assertIn(cause, result.stderr)

    def test_the_machine_lasts_as_long_as_the_job(self):
        result = shell(f"echo $SIMGPU_MACHINE; (sleep 0.3; '{CASES}' list_devices) &")
        path, sizes = result.stdout.split()
        self.assertEqual(sizes, "1")
        deadline = time.monotonic() + 20
        while Path(path).exists():
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.02)


@harness.simulator_only
class PresentedMachine(unittest.TestCase):
    def while_pinned(self, script, options):
        return case("pin_and_run", script, sim=options.split()).stdout.split()

    def test_available_memory_falls(self):
        got = self.while_pinned(
            "grep -E 'MemTotal|MemAv' /proc/meminfo", "--ram 1G --ram-available 600M"
        )
        self.assertEqual(got[1::3], [str(1024 << 10), str(500 << 10)])

    def test_freed_pages_may_not_return(self):
        for returns, mib in [("yes", 1024), ("no", 924)]:
            script = f"'{CASES}' pin_and_run true; grep MemAvailable /proc/meminfo"
            result = shell(script, sim=["--ram", "1G", "--set", f"host-returns={returns}"])
            self.assertEqual(result.stdout.split()[1], str(mib << 10))

    def test_cgroups(self):
        script = "cat /sys/fs/cgroup/memory.max /sys/fs/cgroup/memory.current"
        self.assertEqual(self.while_pinned(script, "--cgroup 1G"), [str(harness.GIB), "0"])
        script = "cat /proc/self/cgroup /sys/fs/cgroup/memory/memory.usage_in_bytes"
        got = self.while_pinned(script, "--cgroup 1G --cgroup-version 1 --set host-charged=yes")
        self.assertEqual(got, ["4:memory:/", str(100 * harness.MIB)])

    def test_passing_a_charged_limit_is_an_oom_kill(self):
        script = f"'{CASES}' pin_600_mib; echo $?; grep oom_kill /sys/fs/cgroup/memory.events"
        result = shell(script, sim=["--cgroup", "500M", "--set", "host-charged=yes"])
        self.assertEqual(result.stdout.split(), ["137", "oom_kill", "1"])

    def test_nodes(self):
        result = shell("cat /sys/devices/system/node/online", sim=["--numa-nodes", "4"])
        self.assertEqual(result.stdout, "0-3\n")

    def test_nvml_numbers_cards_in_pci_order(self):
        script = f"'{sys.executable}' -c '{NVML}'"
        result = case("pin_and_run", script, gpus="1G,2G", sim=["--fastest", "1"])
        self.assertEqual(
            result.stdout,
            "GPU-51330001-0000-4000-8000-000000000001 2048 300 1 300\n",
            result.stderr,
        )
