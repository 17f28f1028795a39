"""The library waits for no more, and no less, than the driver would."""

import sys
import unittest

from tests.harness import GIB, ROOT, alone, overspill, simulator_only


@simulator_only
class Order(unittest.TestCase):
    def finish(self, job, sim=()):
        command = [sys.executable, ROOT / "tests/cuda/order_jobs.py", job]
        how = {"sim": ["--ram", "32G", *sim], "timeout": 30}
        result = alone(*command, gpus="16G,16G", **how)
        self.assertEqual(result.returncode, 0, f"alone: {result.stderr}")
        result = overspill(*command, gpus="8G,8G", **how)
        self.assertEqual(result.returncode, 0, result.stderr)
        return result.summary

    def test_a_pool_gives_back_its_idle_memory_after_a_peak(self):
        self.assertLess(self.finish("pool_after_a_peak")["peak_spilled_bytes"], 2 * GIB)

    def test_a_copy_runs_on_its_streams_card(self):
        self.finish("captured_copy_on_another_card")

    def test_a_free_does_not_hold_up_a_capture_on_another_card(self):
        self.finish("free_while_another_card_captures")

    def test_a_free_does_not_wait_for_a_card_that_never_saw_the_memory(self):
        self.finish("free_while_another_card_is_busy")

    def test_waiting_for_a_stream_does_not_wait_for_the_card(self):
        self.finish("stream_wait_after_a_captured_free")
        summary = self.finish("stream_wait_after_an_ordered_free", sim=["--driver", "12.0"])
        self.assertGreater(summary["peak_spilled_bytes"], 0)

    def test_sync_memops_is_honoured(self):
        self.finish("synchronous_memset")

    def test_peer_access_reaches_memory_that_was_imported_before(self):
        self.finish("peer_access_to_an_import", sim=["--p2p"])
