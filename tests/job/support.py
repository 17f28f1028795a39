"""Jobs that a test holds open, and puppets that it starts in them."""

import contextlib
import json
import os
import select
import signal
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

from tests import harness

LEDGER_PUPPET = harness.PROGRAMS / "ledger_puppet"
GPU_PUPPET = harness.PROGRAMS / "gpu_puppet"
PATIENCE = 30

# Prints its environment, and lives until its input closes.
HOLDER = ["sh", "-c", "env -0 && echo && echo READY && exec cat"]


def wait_until(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.005)
    return result


def with_frozen_clock(env):
    shim = harness.PROGRAMS / "libfrozen_clock.so"
    return {**env, "LD_PRELOAD": f"{shim}:{env['LD_PRELOAD']}"}


def state_of(pid):
    """The letter that `ps` shows; Z for a process that has ended."""
    try:
        return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[0].decode()
    except (FileNotFoundError, ProcessLookupError):
        return "Z"


class Process(subprocess.Popen):
    def __init__(self, command, env, **how):
        self.log = tempfile.TemporaryFile()  # noqa: SIM115 (closed by stop)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": self.log}
        words = [str(word) for word in command]
        super().__init__(words, env=env, bufsize=0, start_new_session=True, **pipes, **how)

    def send(self, *words):
        self.stdin.write(" ".join(map(str, words)).encode() + b"\n")

    def line(self):
        assert select.select([self.stdout], [], [], PATIENCE)[0], f"{self.args} is silent"
        line = self.stdout.readline()
        assert line, f"{self.args} ended with {self.wait()}:\n{self.said()}"
        return line.decode(errors="surrogateescape")

    def ask(self, *words):
        self.send(*words)
        return int(self.line())

    def said(self):
        return os.pread(self.log.fileno(), 1 << 20, 0).decode(errors="replace")

    def finish(self):
        self.stdin.close()
        return self.wait(PATIENCE)

    def stop(self):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        self.wait()
        for file in (self.stdin, self.stdout, self.log):
            file.close()


class JobCase(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def start(self, *command, env=None, **how):
        process = Process(command, env or harness.environment(), **how)
        self.addCleanup(lambda: process.log.closed or process.stop())
        return process

    def hold(self, *prefix, env=None):
        """Runs a command that only waits. What starts with its `env` is as good as its child."""
        process = self.start(*prefix, *HOLDER, env=env)
        text = "".join(iter(process.line, "READY\n"))
        process.env = dict(entry.split("=", 1) for entry in text.split("\0")[:-1])
        return process

    def job(self, *options, env=None):
        file = Path(tempfile.mkdtemp(dir=self.folder), "summary.json")
        job = self.hold(harness.OVERSPILL, "--summary", file, *options, env=env)

        def summary():
            self.assertEqual(job.finish(), 0, job.said())
            return json.loads(file.read_text())

        job.summary = summary
        return job

    def puppet(self, env, card=0, program=LEDGER_PUPPET):
        puppet = self.start(program, env=env)
        puppet.card = puppet.ask("card", card)
        return puppet


class FakeMachine:
    """The kernel's memory figures, as files in a folder."""

    def __init__(self, folder, total, available=None, cgroup="0::/\n"):
        self.folder, self.total = folder, total
        self.set_available(total if available is None else available)
        self.write("/proc/self/cgroup", cgroup)
        shim = harness.PROGRAMS / "libfake_machine.so"
        self.variables = {"LD_PRELOAD": str(shim), "FAKE_MACHINE": str(folder)}

    def env(self, **more):
        return harness.environment({**self.variables, **more})

    def write(self, path, text):
        file = self.folder / path.lstrip("/")
        file.parent.mkdir(parents=True, exist_ok=True)
        (self.folder / "new").write_text(f"{text}\n")
        (self.folder / "new").replace(file)
        return file

    def set_available(self, available):
        lines = (
            f"MemTotal: {self.total >> 10} kB\nMemFree: 1 kB\nMemAvailable: {available >> 10} kB"
        )
        self.write("/proc/meminfo", lines)
