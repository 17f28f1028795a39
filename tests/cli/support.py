"""A machine that stays up while a test starts several things on it."""

from tests import harness
from tests.job.support import GPU_PUPPET, JobCase

OUT_OF_MEMORY = 2


def uuid(card):
    """Of a simulated card."""
    return f"GPU-5133000{card:x}-0000-4000-8000-00000000000{card:x}"


class MachineCase(JobCase):
    def machine(self, gpus="1G", *sim):
        """The environment of a process on such a machine."""
        return self.hold(*harness.machine(gpus, sim)).env

    def program(self, env, card=0):
        puppet = self.puppet(env, card, GPU_PUPPET)
        self.assertEqual(puppet.card, 0, puppet.said())
        return puppet

    def command(self, env, *words):
        """Runs a command to its end, and returns its status, output and errors."""
        process = self.start(*words, env=env)
        status = process.finish()
        return status, process.stdout.read().decode(), process.said()
