"""Threads, forks, execs, the end of a context and the end of the process."""

import itertools

from tests.cuda.support import CAP, Scenario, client, drivers, sample


class Lifecycle(Scenario):
    def everywhere(self, *words, options=(), versions=("12.0",), status=0):
        self.alone(client(*words), status=status)
        for sim, policy in sample(itertools.product(drivers(*versions), ("auto", "spill"))):
            with self.subTest(words=words, sim=sim, policy=policy):
                self.capped(client(*words), *options, "--policy", policy, sim=sim, status=status)

    def test_a_forked_child_is_inert_and_harms_nothing(self):
        self.everywhere("fork_after_init")

    def test_both_sides_of_an_early_fork_can_spill(self):
        self.everywhere("fork_before_init")

    def test_exec_gives_the_budget_back(self):
        result = self.capped(client("then_exec", *client("past_budget", "plain")), "--ram", "96M")
        self.assertEqual(result.stdout.split(), ["160", "160"])
        self.assertLessEqual(result.summary["peak_vram_bytes"], CAP)

    def test_the_end_of_a_context_frees_what_it_owned(self):
        for how in ("reset", "release", "destroy"):
            self.everywhere("end_context", how, options=("--ram", "110M"))

    def test_the_end_of_a_context_frees_nothing_else(self):
        self.everywhere("outlive_context", versions=())

    def test_untidy_exits_keep_their_status(self):
        for how in ("atexit", "threads", "in-flight"):
            self.everywhere("leave", how, status=42)

    def test_threads_that_all_start_at_once(self):
        self.everywhere("race_to_start")

    def test_handles_are_made_without_a_context(self):
        for when in ("first", "later"):
            self.everywhere("no_context", when, versions=())
