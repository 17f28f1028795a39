"""The calls that CUDA 13.1 to 13.5 added."""

import itertools

from tests.cuda.support import Scenario, client, needs_migration, single_threaded
from tests.harness import LIBRARY, simulator_only

NEWEST = {"sim": ("--driver", "13.5")}


@needs_migration
@single_threaded
class LaterCalls(Scenario):
    def test_they_work_and_memory_still_moves(self):
        for words in itertools.product(("query", "copy", "recapture"), ("dlsym", "proc")):
            with self.subTest(words):
                self.alone(client("later_call", *words), **NEWEST)
                self.moves(client("later_call", *words), **NEWEST)

    @simulator_only
    def test_multicast_binding_is_hooked_in_its_new_form(self):
        names = ("cuMulticastBindMem", "cuMulticastBindAddr")
        stdin = "".join(f"{name} 13050 0\n" for name in names)
        answers = self.start(client("proc_addresses"), [], stdin=stdin, **NEWEST).stdout
        self.assertEqual(answers.splitlines(), [f"0 0 {LIBRARY.name} {name}_v2" for name in names])

    @simulator_only
    def test_one_that_is_not_known_to_be_harmless_still_ends_migration(self):
        for what in ("dlsym", "proc", "cuStreamBeginCaptureToCig"):
            with self.subTest(what):
                self.stays(client("behind_gate", what, "call"), **NEWEST)
