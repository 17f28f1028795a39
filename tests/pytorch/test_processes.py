"""Jobs with several processes or several cards."""

import json

from tests import harness
from tests.harness import MIB
from tests.pytorch.runs import BIN, SCENARIOS, TorchCase


class Processes(TorchCase):
    def test_two_ranks_overflow_and_the_summary_shows_each(self):
        torchrun = [
            BIN / "torchrun",
            "--standalone",
            "--local-addr=127.0.0.1",
            "--nproc-per-node=2",
        ]
        result = harness.overspill(
            *torchrun, SCENARIOS, "data_parallel", gpus="1G,1G", **self.how()
        )
        self.assertEqual(result.returncode, 0, result.stderr)
        ranks = [json.loads(line) for line in result.stdout.splitlines()]
        self.assertEqual(sorted(found["rank"] for found in ranks), [0, 1])
        processes = {process["pid"]: process for process in result.summary["processes"]}
        cards = set()
        for found in ranks:
            self.assertTrue(found["intact"])
            process = processes[found["pid"]]
            self.assertEqual(process["rank"], found["rank"])
            self.assertGreater(process["peak_spilled_bytes"], 512 * MIB)
            self.assertIn(f"rank {found['rank']} (pid {found['pid']})", result.stderr)
            (card,) = process["gpu_uuids"]
            cards.add(card)
        self.assertEqual(len(cards), 2)

    def test_spilled_tensors_are_copied_between_cards(self):
        for sim in ([], ["--p2p"]):
            with self.subTest(sim=sim):
                found, summary = self.overspill("two_cards", gpus="1G,1G", sim=sim)
                self.assertEqual(found, {"copied": True})
                spilled = [card["peak_spilled_bytes"] > 512 * MIB for card in summary["gpus"]]
                self.assertEqual(spilled, [True, True])


class Sharing(TorchCase):
    def test_a_child_reads_and_writes_shared_tensors_spilled_or_not(self):
        # The cap leaves the card room for the child's context.
        found, summary = self.overspill("shared_tensors", gpus="2G", options=["--vram", "512M"])
        self.assertEqual(found, {"child_read": True, "parent_read": True})
        self.assertGreater(summary["peak_spilled_bytes"], 512 * MIB)

    def test_the_child_can_start_on_a_full_card(self):
        found, _ = self.overspill("shared_tensors")
        self.assertEqual(found, {"child_read": True, "parent_read": True})


class SharingExpandableSegments(Sharing):
    allocator = "expandable_segments:True"
