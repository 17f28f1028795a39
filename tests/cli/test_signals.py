"""Each signal reaches the command once, and job control works, as without overspill."""

import os
import pty
import re
import select
import signal
from pathlib import Path

from tests import harness
from tests.harness import OVERSPILL
from tests.job.support import PATIENCE, JobCase, state_of, wait_until

SIGNAL_LOG = harness.PROGRAMS / "signal_log"


def children_of(pid):
    return [int(word) for word in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def is_idle(overspill):
    """Asleep, and not in the middle of changing its witness."""
    return state_of(overspill) == "S" and len(children_of(overspill)) == 2


class Signals(JobCase):
    def logger(self, *arguments, env=None):
        process = self.start(OVERSPILL, SIGNAL_LOG, *arguments, env=env)
        process.child = int(process.line())
        wait_until(lambda: len(children_of(process.pid)) == 2, "the witness")
        return process

    def received(self, process):
        """What the command got, up to a marker that overspill passes on last."""
        process.send_signal(signal.SIGRTMIN + 1)
        return list(iter(lambda: int(process.line()), signal.SIGRTMIN + 1))

    def test_a_signal_to_overspill_or_to_its_group_arrives_once(self):
        process = self.logger()
        for name in ("HUP", "INT", "QUIT", "TERM", "USR1", "WINCH", "RTMIN"):
            number = signal.Signals[f"SIG{name}"]
            for send in (os.kill, os.killpg, os.kill, os.killpg, os.killpg):
                send(process.pid, number)
                self.assertEqual(self.received(process), [number], f"{name} by {send.__name__}")
        process.send_signal(signal.SIGUSR2)
        self.assertEqual(process.finish(), 0)

    def test_a_command_that_left_the_group_still_gets_its_signals(self):
        process = self.logger("own group")
        os.killpg(process.pid, signal.SIGTERM)
        self.assertEqual(self.received(process), [signal.SIGTERM])

    def test_killing_overspill_kills_the_command_and_leaves_no_process(self):
        process = self.logger()
        children = children_of(process.pid)
        process.kill()
        wait_until(lambda: all(state_of(pid) == "Z" for pid in children), "its children to end")

    def test_only_overspill_answers_to_its_name(self):
        process = self.logger()
        witness = Path(f"/proc/{children_of(process.pid)[1]}")
        wait_until(lambda: "overspill" not in (witness / "comm").read_text(), "its new name")
        self.assertNotIn("overspill", (witness / "cmdline").read_text())

    def test_a_command_that_is_stopped_and_woken_alone_still_ends(self):
        process = self.logger()
        os.kill(process.child, signal.SIGSTOP)
        wait_until(lambda: state_of(process.child) == "T", "it to stop")
        process.send_signal(signal.SIGUSR1)
        wait_until(lambda: state_of(process.pid) in "ST", "overspill to notice")
        os.kill(process.child, signal.SIGCONT)
        self.assertEqual(self.received(process), [signal.SIGUSR1])

    def test_stopping_overspill_pauses_the_command(self):
        process = self.logger()
        process.send_signal(signal.SIGSTOP)
        wait_until(lambda: state_of(process.child) == "T", "the command to stop")
        process.send_signal(signal.SIGCONT)
        self.assertEqual(self.received(process), [])

    def test_waking_the_job_just_as_the_command_is_paused_leaves_it_running(self):
        shim = harness.PROGRAMS / "libuntimely_fg.so"
        process = self.logger(env=harness.environment({"LD_PRELOAD": str(shim)}))
        witness = children_of(process.pid)[1]
        process.send_signal(signal.SIGSTOP)
        wait_until(lambda: state_of(witness) == "Z", "a new witness to take over")
        self.assertNotEqual(state_of(process.child), "T")
        self.assertEqual(self.received(process), [])

    def test_a_stopped_witness_holds_nothing_up(self):
        process = self.logger()
        witness = children_of(process.pid)[1]
        os.kill(witness, signal.SIGSTOP)
        wait_until(lambda: state_of(witness) == "T", "it to stop")
        process.send_signal(signal.SIGUSR2)
        self.assertEqual(process.finish(), 0)

    def test_a_jupyter_kernel_ends_with_its_server(self):
        server = self.start(
            "sh", "-c", 'JPY_PARENT_PID=$$ "$@" & wait', "sh", OVERSPILL, SIGNAL_LOG
        )
        kernel = int(server.line())
        server.kill()
        wait_until(lambda: state_of(kernel) == "Z", "the kernel to end")


class Terminal(JobCase):
    """An interactive shell on a terminal of the test's own."""

    def setUp(self):
        super().setUp()
        env = harness.environment({"PS1": "ready> ", "TERM": "dumb", "LC_ALL": "C"})
        env.update(O=str(OVERSPILL), LOG=str(SIGNAL_LOG), HISTFILE=os.devnull)
        self.shell, self.terminal = pty.fork()
        if self.shell == 0:
            os.execvpe("bash", ["bash", "--norc", "--noediting", "-i"], env)
        self.addCleanup(os.waitpid, self.shell, 0)
        self.addCleanup(os.kill, self.shell, signal.SIGKILL)
        self.addCleanup(os.close, self.terminal)
        self.unread = ""
        self.type("", "ready> ")

    def type(self, keys, expected):
        os.write(self.terminal, keys.encode())
        while not (match := re.search(expected, self.unread, re.DOTALL)):
            self.assertTrue(select.select([self.terminal], [], [], PATIENCE)[0], self.unread)
            self.unread += os.read(self.terminal, 4096).decode()
        self.unread = self.unread[match.end() :]
        return match

    def test_ctrl_c_arrives_once(self):
        child = int(self.type('"$O" "$LOG"\n', r"\n(\d+)\r")[1])
        for _ in range(3):
            self.type("\x03", r"2\r\n")
            os.kill(os.getpgid(child), signal.SIGRTMIN)
            self.assertEqual(int(self.type("", r"(\d+)\r\n")[1]), signal.SIGRTMIN)
        os.kill(child, signal.SIGUSR2)

    def test_ctrl_c_ends_a_shell_loop(self):
        self.type(
            """for i in 1 2; do "$O" sh -c 'echo started$0; exec cat' $i; done\n""", "started1"
        )
        self.assertNotIn("started2", self.type("\x03", ".*ready> ")[0])
        self.type("echo status=$?\n", "status=130")

    def test_ctrl_z_then_fg(self):
        self.type('"$O" sed s/in/out/\n', "out/")
        self.type("in1\n", "out1")
        for _ in range(2):
            self.type("\x1a", "Stopped.*ready> ")
            self.type("fg\nin2\n", "out2")
            # No person is quick enough to press Ctrl-Z while overspill is still waking up.
            wait_until(lambda: is_idle(os.tcgetpgrp(self.terminal)), "overspill to settle")
        self.type("\x04", "ready> ")
        self.type("echo status=$?\n", "status=0")

    def test_a_background_job_that_reads_the_terminal_stops(self):
        self.type('"$O" sed s/in/out/ & wait $!; jobs\n', "Stopped.*ready> ")
        self.type("fg\nin1\n", "out1")
