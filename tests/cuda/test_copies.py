"""Copies, memsets and queries treat spilled memory as device memory."""

import itertools

from tests.cuda.support import ALLOCATORS, Scenario, client, drivers, sample, single_threaded
from tests.harness import simulator_only


@single_threaded
class Copies(Scenario):
    def test_the_model_agrees_with_the_driver(self):
        self.alone(client("copies", "plain"))

    def test_every_form_across_a_border(self):
        cases = itertools.product(("plain", "vmm", "ordered"), ("spill", "auto"))
        for how, policy in cases:
            with self.subTest(how=how, policy=policy):
                self.capped(client("copies", how, "straddle"), "--policy", policy)

    def test_every_form_by_other_ways_in(self):
        for way in ("proc4", "per-thread,linked", "per-thread,proc5"):
            with self.subTest(way):
                self.capped(client("copies", "plain", "straddle", way=way), "--policy", "spill")

    @simulator_only
    def test_every_form_on_pinned_memory(self):
        self.capped(client("copies", "plain"), sim=("--driver", "12.0"))

    @simulator_only
    def test_every_form_where_the_driver_treats_host_backing_as_host_memory(self):
        command = ("copies", "plain", "straddle")
        self.capped(client(*command), sim=("--set", "host-copy=blocks"))
        self.capped(client(*command, "no-capture"), sim=("--set", "host-copy=no-capture"))


@single_threaded
class Queries(Scenario):
    def test_the_answers_are_the_drivers(self):
        for how in ALLOCATORS:
            with self.subTest(how):
                self.alone(client("pointers", how))
        self.alone(client("foreign_pointers"))

    def test_spilled_pointers_answer_as_device_memory(self):
        cases = itertools.product(drivers("12.0", "12.4"), ("spill", "auto"), ALLOCATORS)
        for sim, policy, how in sample(cases):
            if how == "vmm" and "12.0" in sim:
                continue
            with self.subTest(sim=sim, policy=policy, how=how):
                self.capped(client("pointers", how), "--policy", policy, sim=sim)

    def test_other_pointers_go_to_the_driver(self):
        for sim in drivers("12.0"):
            self.capped(client("foreign_pointers"), sim=sim)
