"""The limits hold in a process that has no descriptor left, or two copies of the library."""

from tests.harness import GIB, MIB, PROGRAMS
from tests.job.support import FakeMachine, JobCase


class CrowdedProcess(JobCase):
    def in_a_4_gib_cgroup(self):
        machine = FakeMachine(self.folder, 64 * GIB)
        machine.write("/sys/fs/cgroup/memory.max", 4 * GIB)
        self.usage = machine.write("/sys/fs/cgroup/memory.current", 0)
        return self.puppet(machine.env(OVERSPILL_RAM="16G"))

    def test_with_no_descriptor_free_the_cgroup_is_still_read(self):
        puppet = self.in_a_4_gib_cgroup()
        puppet.ask("use-up-descriptors", 0)
        self.assertEqual(puppet.ask("room"), 3 * GIB)
        self.usage.write_text(f"{GIB}\n")
        self.assertEqual([puppet.ask("spill", 2 * GIB + 1), puppet.ask("spill", 2 * GIB)], [0, 1])

    def test_figures_that_cannot_be_read_grant_nothing(self):
        puppet = self.in_a_4_gib_cgroup()
        puppet.ask("use-up-descriptors", 1)
        self.assertEqual([puppet.ask("room"), puppet.ask("spill", MIB)], [0, 0])

    def test_a_second_copy_of_the_library_shares_the_budget(self):
        job = self.job("--ram", "100M")
        puppet = self.puppet({**job.env, "SECOND_COPY": str(PROGRAMS / "libsecond_copy.so")})
        self.assertEqual(puppet.ask("spill", 80 * MIB), 1)
        self.assertEqual(puppet.ask("second-copy", 80 * MIB), 0)
        self.assertEqual(puppet.ask("second-copy", 20 * MIB), 1)
        self.assertEqual(puppet.ask("spill", MIB), 0)
