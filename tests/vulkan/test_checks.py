"""doctor's Vulkan finding, and the experiments that `make gpu-check` runs on a card."""

import json
import unittest

from tests import harness
from tests.harness import OVERSPILL, PROGRAMS
from tests.vulkan.support import VALIDATED, on_card


@harness.simulator_only
class Doctor(unittest.TestCase):
    def assert_finds(self, state, words, *options, **how):
        result = on_card(harness.alone, OVERSPILL, "doctor", "--json", *options, gpus="2G", **how)
        found = json.loads(result.stdout)
        self.assertEqual(found["vulkan"]["state"], state, found["vulkan"])
        self.assertIn(words, found["vulkan"]["message"])
        self.assertEqual((result.returncode, result.stderr), (0, ""))

    def test_each_layout(self):
        self.assert_finds("works", "spills on Simulated GPU")
        self.assert_finds("dedicated_only", "allocation to itself", switches="vk-types=older")
        text = on_card(harness.alone, OVERSPILL, "doctor", gpus="2G").stdout
        self.assertRegex(text, "\nVulkan +spills on Simulated GPU 2GB\n")

    def test_trouble_is_named_and_does_not_change_the_verdict(self):
        self.assert_finds("unavailable", "no card of NVIDIA's", switches="vk-driver=nvk")
        self.assert_finds("failed", "layer was not loaded", env={"OVERSPILL_NO_VULKAN": "1"})
        self.assert_finds("failed", "vkAllocateMemory gave", sim=["--fail", "vkAllocateMemory"])
        self.assert_finds("failed", "crashed", sim=["--fail", "vkCreateDevice=KILL"])


@harness.simulator_only
class Experiments(unittest.TestCase):
    def vulkan(self, *words):
        result = on_card(harness.alone, PROGRAMS / "experiment-vulkan", *words, env=VALIDATED)
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertNotIn("VUID", result.stdout)
        return result.stdout

    def test_vulkan(self):
        self.assertRegex(self.vulkan("types"), "(?s)\nbuffer: types 0x1f.*\nD32 image: types 0x3\n")
        self.assertIn("got 64 MiB, then result -2", self.vulkan("fill"))
        self.assertIn("got 65 MiB, then result 0", self.vulkan("fill", "pageable"))
        self.assertEqual(self.vulkan("shader").count(": right, 1 MiB"), 5)

    def test_opencl_is_skipped_without_a_driver(self):
        env = {"OCL_ICD_VENDORS": "/nonexistent"}
        result = harness.run(PROGRAMS / "experiment-opencl", "host", env=env)
        self.assertEqual(result.returncode, 77, result.stderr)
