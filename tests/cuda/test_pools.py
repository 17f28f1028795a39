"""Stream-ordered and managed memory behave under overspill as they do alone."""

from tests.cuda.support import Scenario, client, single_threaded
from tests.harness import simulator_only


@simulator_only
@single_threaded
class Pools(Scenario):
    def test_odd_sizes_that_only_just_fit_spill_nothing(self):
        self.start(client("pool_just_fits", "once"))
        summary = self.on_full_card(client("pool_just_fits", "once")).summary
        self.assertEqual(summary["peak_spilled_bytes"], 0)

    def test_holes_that_are_too_small_to_reuse_cost_no_byte(self):
        self.start(client("pool_just_fits", "regrown"))
        self.on_full_card(client("pool_just_fits", "regrown"))

    def test_its_figures_threshold_and_trimming_are_the_drivers(self):
        alone = self.alone(client("pool_figures")).stdout.splitlines()
        self.assertEqual(alone[1], "kept: used 64 (192), reserved 192 (192)")
        for options in ([], ["--vram", "64M"]):
            with self.subTest(options):
                ours = self.start(client("pool_figures"), options, gpus="4G")
                self.assertEqual(ours.stdout.splitlines(), alone)

    def test_managed_memory_does_not_make_the_card_look_full(self):
        sim = ("--set", "managed=vram")
        self.assertEqual(self.start(client("beside_managed"), sim=sim).stdout, "0\n")
        summary = self.on_full_card(client("beside_managed"), sim=sim).summary
        self.assertEqual(summary["peak_spilled_bytes"], 0)
