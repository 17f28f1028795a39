"""simgpu --vulkan, with no overspill."""

import unittest

from tests import harness
from tests.vulkan.support import CLIENT, VALIDATED, ClientCase, on_card, refused


class SimulatedCard(ClientCase):
    def test_it_is_as_small_as_it_says_in_both_layouts(self):
        for layout in ("newer", "older"):
            self.alone(
                "device",
                "buffer 40",
                ("heap", "size 64, left 24"),
                refused("depth 32"),
                "colour 24",
                "check",
                "free",
                "depth 32",
                switches=f"vk-types={layout}",
            )

    def test_cuda_and_vulkan_share_its_memory(self):
        steps = ["device", "cuda 30", refused("buffer 40"), "buffer 20", ("cuda 20", "cuMemAlloc")]
        self.alone(*steps, switches="context-cost=2M")

    def test_each_card_has_its_own_memory(self):
        self.alone(
            "device", "buffer 60", "device card=1", ("heap", "size 32, left 32"), gpus="64M,32M"
        )

    def test_the_bar_is_a_small_part_of_vram(self):
        steps = ["device", "buffer 12 mapped", refused("buffer 12 mapped")]
        self.alone(*steps, ("heap", "size 64, left 52"), switches="vk-bar=16M")

    def test_a_wrong_binding_breaks_a_rule(self):
        steps = ["device", "buffer 8 mapped", "colour 4 into-last"]
        result = on_card(harness.alone, CLIENT, *steps)
        self.assertEqual(result.returncode, 99)
        self.assertIn("broken rule: vkBindImageMemory", result.stderr)

    @unittest.skipUnless(VALIDATED, "not under ThreadSanitizer")
    def test_the_validation_layer_is_there_and_is_heard(self):
        with self.assertRaisesRegex(AssertionError, "VUID-vkBindImageMemory"):
            self.alone("device", "buffer 1", "colour 4 into-last")
