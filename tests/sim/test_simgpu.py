"""The simgpu command, the machine that it presents, and NVML."""

import os
import signal
import socket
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

REREAD = """
import ctypes, os
cuda, context, pinned = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_void_p()
assert not cuda.cuInit(0) and not cuda.cuCtxCreate_v2(ctypes.byref(context), 0, 0)
used = os.open("/sys/fs/cgroup/memory.current", os.O_RDONLY)
print(int(os.pread(used, 100, 0)))
assert not cuda.cuMemHostAlloc(ctypes.byref(pinned), ctypes.c_size_t(2 << 20), 0)
print(int(os.pread(used, 100, 0)))
assert not cuda.cuMemFreeHost(pinned)
print(int(os.pread(used, 100, 0)))
"""

# Binds two names, runs the rest of its words while it holds them, and is reached only by itself.
SOCKETS = """
import select, subprocess, sys
from socket import *
name = "\\0" + sys.argv[1]
padded = name.ljust(108, "\\0")
listener, mailbox = socket(AF_UNIX), socket(AF_UNIX, SOCK_DGRAM)
listener.bind(name), listener.listen(), mailbox.bind(padded)
if sys.argv[2:]:
    subprocess.run(sys.argv[2:], check=True)
assert not select.select([listener, mailbox], [], [], 0)[0]
socket(AF_UNIX).connect(name), mailbox.sendto(b"hello", padded)
assert len(select.select([listener, mailbox], [], [], 0)[0]) == 2
socket(AF_UNIX).connect(name + "-outside")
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

    def test_large_free_blocks_follow_the_limit_on_host_backing(self):
        for switches, blocks in [
            ("", [256, 256]),
            ("host-vmm-limit=34M", [0, 17]),
            ("host-vmm-limit=34M,host-vmm-limited=numa", [256, 17]),
        ]:
            sim = ["--ram", "1G", "--numa-nodes", "2", "--set", switches]
            nodes = [
                line.split() for line in shell("cat /proc/buddyinfo", sim=sim).stdout.splitlines()
            ]
            self.assertEqual([int(node[4 + 9]) for node in nodes], blocks)
            self.assertEqual([int(node[4]) // 512 for node in nodes], [256 - n for n in blocks])

    def test_a_kept_descriptor_gives_fresh_figures(self):
        sim = ["--cgroup", "1G", "--set", "host-charged=yes"]
        result = harness.alone(sys.executable, "-c", REREAD, sim=sim)
        self.assertEqual(result.stdout.split(), ["0", str(2 * harness.MIB), "0"], result.stderr)

    def test_each_machine_has_its_own_abstract_socket_names(self):
        name = f"simgpu-test-{os.getpid()}"
        other_machine = [*harness.machine(), sys.executable, "-c", SOCKETS, name]
        with socket.socket(socket.AF_UNIX) as outside:
            outside.bind(f"\0{name}-outside")
            outside.listen()
            result = harness.alone(sys.executable, "-c", SOCKETS, name, *other_machine)
        self.assertEqual((result.returncode, result.stderr), (0, ""))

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
