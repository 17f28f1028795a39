"""Each hook reaches the library that its caller meant, however that was loaded."""

import sys

from tests import harness
from tests.cublas import support
from tests.cublas.jobs import MATRIX

PRODUCT = 3 * MATRIX
BUNDLED = {"LD_LIBRARY_PATH": str(harness.PROGRAMS)}


def clients(how, *names):
    return [sys.executable, "-m", "tests.cublas.clients", how, *names]


@harness.simulator_only
class Binding(support.StageTest):
    """The simulator's cuBLAS exits if it is given another version's handle."""

    def test_three_versions_through_dlsym(self):
        self.assertEqual(self.staged_bytes(support.job("three_versions")), 6 * PRODUCT)

    def test_three_versions_linked(self):
        for how, products in [("private", 6), ("global", 6), ("tail", 3)]:
            with self.subTest(how):
                self.assertEqual(self.staged_bytes(clients(how, 12, 11, 13)), products * PRODUCT)

    def test_two_copies_of_one_version(self):
        command = clients("private", 12, "_bundled12")
        self.assertEqual(self.staged_bytes(command, env=BUNDLED), 4 * PRODUCT)

    def test_an_unknown_version_is_left_alone(self):
        command = clients("private", "_bundled14", 13)
        self.assertEqual(self.staged_bytes(command, env=BUNDLED), 2 * PRODUCT)

    def test_an_interposer_after_ours_still_sees_the_calls(self):
        env = {"LD_PRELOAD": f"{harness.PROGRAMS}/libstage_tracer.so"}
        result = self.overspill(clients("global", 13), env=env)
        self.assertEqual(result.stdout.count("traced"), 1)
        self.assertEqual(result.summary["staged_bytes"], 2 * PRODUCT)


class Absent(support.StageTest):
    def test_a_program_without_cublas_does_not_find_it(self):
        result = self.overspill([harness.PROGRAMS / "stage_without_cublas"])
        self.assertEqual(result.stdout, "absent\n")
