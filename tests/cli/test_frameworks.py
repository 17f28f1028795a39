"""--advertise has JAX and TensorFlow take memory as they need it. tests/real runs JAX itself."""

import os
import unittest

from tests import harness

JAX = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "XLA_PYTHON_CLIENT_ALLOCATOR": "cuda_async"}
TENSORFLOW = {"TF_FORCE_GPU_ALLOW_GROWTH": "true"}
PREFIXES = ("XLA_", "TF_")


class Frameworks(unittest.TestCase):
    def settings(self, *options, **users):
        """What the job sees, when the user has set only these."""
        given = [f"{name}={value}" for name, value in users.items()]
        unset = [f"--unset={name}" for name in os.environ if name.startswith(PREFIXES)]
        output = harness.run("env", *unset, *given, harness.OVERSPILL, *options, "env").stdout
        self.assertIn("LD_PRELOAD=", output)
        lines = [line for line in output.splitlines() if line.startswith(PREFIXES)]
        return dict(line.split("=") for line in lines)

    def test_advertise_sets_their_variables(self):
        self.assertEqual(self.settings("--advertise"), {**JAX, **TENSORFLOW})
        self.assertEqual(self.settings(OVERSPILL_ADVERTISE="1"), {**JAX, **TENSORFLOW})

    def test_nothing_is_set_when_the_card_looks_its_true_size(self):
        self.assertEqual(self.settings(), {})
        self.assertEqual(self.settings("--advertise", "--policy", "off"), {})

    def test_a_framework_that_the_user_has_configured_is_left_alone(self):
        for users, others in (
            ({"XLA_PYTHON_CLIENT_PREALLOCATE": "true"}, TENSORFLOW),
            ({"XLA_PYTHON_CLIENT_MEM_FRACTION": ".5"}, TENSORFLOW),
            ({"TF_FORCE_GPU_ALLOW_GROWTH": "false"}, JAX),
        ):
            with self.subTest(users):
                self.assertEqual(self.settings("--advertise", **users), {**users, **others})
