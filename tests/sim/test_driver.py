"""The simulated driver keeps to NVIDIA's documentation, and catches programs that do not."""

import signal
import sys
import unittest

from tests import harness

CASES = harness.PROGRAMS / "sim_cases"


def case(*words, **how):
    return harness.alone(CASES, *words, **how)


@harness.simulator_only
class Behaviour(unittest.TestCase):
    def passes(self, *words, **how):
        result = case(*words, **how)
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        return result.stdout.strip()

    def test_cases(self):
        names = """accounting bytes_match_a_model shaped_copies vmm_errors pointer_queries
            reset_spares_vmm_and_pools pools hidden_costs injected_failures work_is_deferred
            per_thread_twins waiting_work_blocks_only_its_stream threads capture_modes graphs_replay
            child_graphs_keep_their_order parameter_layouts packed_arguments clock
            link_is_shared link_is_never_overbooked host_time
            killed_memory_returns legacy_ipc descriptors_keep_memory free_under_work
            host_backing_runs_out_before_pinning the_rdma_flag_may_fail a_host_copy_may_need_the_cpu
            a_graph_update_may_need_the_same_memory"""
        for name in names.split():
            with self.subTest(name):
                self.passes(name)

    def test_peers(self):
        self.passes("peers", gpus="1G,1G")
        self.passes("peers", "p2p", gpus="1G,1G", sim=["--p2p"])

    def test_a_fault_can_stick_as_on_a_card(self):
        self.passes("unmap_under_work", sim=["--set", "faults=sticky"])

    @harness.unsanitized_only
    def test_untouched_bytes_cost_no_ram(self):
        mib = self.passes("untouched_bytes_are_free", gpus="24G", sim=["--ram", "64G"])
        self.assertLess(int(mib), 100)

    def test_host_backing(self):
        for options, where, answer in [
            ("--driver 12.0", "0", "INVALID_VALUE"),
            ("--driver 12.2", "0", "SUCCESS"),
            ("--driver 12.9", "host", "INVALID_VALUE"),
            ("--numa-nodes 2", "0", "INVALID_VALUE"),
            ("--numa-nodes 2", "1", "SUCCESS"),
            ("--numa-nodes 2 --set host-node=any", "0", "SUCCESS"),
            ("--set vmm=missing", "0", "NOT_SUPPORTED"),
            ("--set host-vmm=missing", "host", "NOT_SUPPORTED"),
            ("--set host-vmm=numa-denied", "0", "NOT_PERMITTED"),
            ("--set host-vmm=numa-crash", "host", "SUCCESS"),
            ("--set host-vmm=unreadable", "0", "ILLEGAL_ADDRESS"),
            ("--set host-vmm=corrupt", "0", "WRONG"),
            ("--set host-granularity=4M", "0", "INVALID_VALUE"),
            ("--fail cuMemCreate=UNKNOWN", "0", "UNKNOWN"),
        ]:
            with self.subTest(options, where=where):
                got = self.passes("host_backing", where, sim=options.split())
                self.assertRegex(got, f"{answer}$")

    def test_visible_devices(self):
        for env, sizes in [
            ({}, "3 1 2"),
            ({"CUDA_DEVICE_ORDER": "PCI_BUS_ID"}, "1 2 3"),
            ({"CUDA_VISIBLE_DEVICES": "2,0,7,1"}, "2 3"),
            ({"CUDA_VISIBLE_DEVICES": "GPU-51330001,GPU-5133"}, "2"),
        ]:
            with self.subTest(env):
                got = self.passes("list_devices", gpus="1G,2G,3G", sim=["--fastest", "2"], env=env)
                self.assertEqual(got, sizes)
        for switch, sizes in [("mig=on", "2"), ("mig=off", "")]:
            env = {"CUDA_VISIBLE_DEVICES": "MIG-51334d01"}
            got = case("list_devices", gpus="1G,2G", sim=["--set", switch], env=env)
            self.assertEqual(got.stdout.strip(), sizes)
        hidden = case("list_devices", env={"CUDA_VISIBLE_DEVICES": ""})
        self.assertIn("cuInit(0) is 100", hidden.stderr)


@harness.simulator_only
class BrokenRules(unittest.TestCase):
    def test_each_rule_is_named(self):
        for name, options, rule in [
            ("unmap_under_work", "", "a memset touched .* not mapped"),
            ("remap_under_work", "", "remapped under work in flight"),
            ("read_past_the_end", "", "read_u32 touched .* not mapped"),
            ("read_freed", "", "not mapped"),
            ("read_after_free_async", "", "not mapped"),
            ("free_under_work", "--set free-waits=no", "not mapped"),
            ("read_pageable", "", "not mapped"),
            ("read_without_access", "", "may not read"),
            ("write_read_only", "", "may not write"),
            ("read_another_card", "--p2p", "may not read"),
            ("destroyed_stream", "", "stream was used after"),
            ("released_handle", "", "memory handle was used after"),
            ("cuda_in_a_callback", "", "called cuStreamQuery"),
            ("pin_600_mib", "--ram 1G --ram-available 500M", "would freeze"),
        ]:
            with self.subTest(name):
                result = case(name, gpus="1G,1G", sim=options.split())
                self.assertEqual(result.returncode, 99, result.stderr)
                self.assertRegex(result.stderr, f"^simgpu: broken rule: .*{rule}")

    @harness.unsanitized_only
    def test_crashes(self):
        self.assertEqual(case("dereference_device_pointer").returncode, -signal.SIGSEGV)
        result = case("host_backing", "0", sim=["--set", "host-vmm=numa-crash"])
        self.assertEqual(result.returncode, -signal.SIGSEGV)


LOOK_UP = """
import ctypes, sys
cuda = ctypes.CDLL("libcuda.so")
name, version, flags, *symbols = sys.argv[1:]
found = ctypes.c_void_p()
error = cuda.cuGetProcAddress(name.encode(), ctypes.byref(found), int(version), int(flags))
print(error, *(s for s in symbols if hasattr(cuda, s)
               and ctypes.cast(cuda[s], ctypes.c_void_p).value == found.value))
print(*(s for s in symbols if not hasattr(cuda, s)))
"""


@harness.simulator_only
class EntryPoints(unittest.TestCase):
    def look_up(self, driver, *words):
        result = harness.alone(sys.executable, "-c", LOOK_UP, *words, sim=["--driver", driver])
        return result.stdout.split("\n")[:2]

    def test_version_and_flag_choose_the_symbol(self):
        for name, version, flags, symbol in [
            ("cuCtxSynchronize", 12090, 0, "cuCtxSynchronize"),
            ("cuCtxSynchronize", 13000, 2, "cuCtxSynchronize_v2"),
            ("cuCtxCreate", 11040, 0, "cuCtxCreate_v3"),
            ("cuMemcpyHtoD", 12000, 1, "cuMemcpyHtoD_v2"),
            ("cuMemcpyHtoD", 12000, 2, "cuMemcpyHtoD_v2_ptds"),
            ("cuMemcpyBatchAsync", 12080, 2, "cuMemcpyBatchAsync_ptsz"),
            ("cuMemcpyBatchAsync", 13000, 2, "cuMemcpyBatchAsync_v2_ptsz"),
            ("cuGetProcAddress", 12000, 0, "cuGetProcAddress_v2"),
        ]:
            with self.subTest(symbol):
                self.assertEqual(
                    self.look_up("13.0", name, version, flags, symbol)[0], f"0 {symbol}"
                )

    def test_a_driver_hides_what_it_lacks(self):
        new = ["cuCtxRecordEvent", "cuFutureIncrement"]
        self.assertEqual(self.look_up("12.4", new[0], 12040, 0, *new), ["0", " ".join(new)])
        self.assertEqual(self.look_up("12.5", new[0], 12060, 0, *new), ["1", new[1]])
        self.assertEqual(self.look_up("13.1", new[1], 13010, 0, *new), [f"0 {new[1]}", ""])
