"""--record on running jobs."""

import contextlib
import json
import os
import signal
import subprocess
import time

from tests import harness
from tests.cli.report.support import HOSTILE, JOB, InFolder, text_of
from tests.harness import MIB, OVERSPILL, overspill

SCARCE = ["--vram", "128M"]


class Recording(InFolder):
    @contextlib.contextmanager
    def spilled_job(self):
        """A job that waits, once its spill is in the recording."""
        words = [
            *harness.machine(),
            OVERSPILL,
            *SCARCE,
            "--record",
            self.file,
            *JOB,
            128,
            64,
            "wait",
        ]
        with subprocess.Popen(
            list(map(str, words)),
            stdin=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=harness.environment(),
            start_new_session=True,
        ) as job:
            deadline = time.monotonic() + 30
            while (
                not self.file.exists() or f'"peak_total":{192 * MIB}' not in self.file.read_text()
            ):
                self.assertLess(time.monotonic(), deadline)
                time.sleep(0.02)
            yield job

    def test_the_recording_agrees_with_the_summary(self):
        self.file.write_text("an older and much longer file\n" * 1000)
        result = overspill(*JOB, 128, 64, HOSTILE, options=[*SCARCE, "--record", self.file])
        self.assertEqual(result.returncode, 0, result.stderr)
        header, *_, sample, end = map(json.loads, self.file.read_text().splitlines())
        self.assertEqual((header["version"], end["exit_status"]), (1, 0))
        self.assertEqual(sample["job"]["peak_spilled"], result.summary["peak_spilled_bytes"])
        page = self.report()
        self.assertEqual(text_of(page, 'id="peak"'), "192 MiB")
        self.assertIn("</script>", text_of(page, 'id="command"'))
        self.assertIn("over its --vram limit of 128 MiB", page)

    def test_it_is_readable_after_everything_was_killed(self):
        with self.spilled_job() as job:
            os.killpg(job.pid, signal.SIGKILL)
        page = self.report()
        self.assertEqual(text_of(page, 'id="peak"'), "192 MiB")
        self.assertIn("stops before the job's end", page)

    def test_a_second_job_leaves_the_first_one_s_recording_alone(self):
        with self.spilled_job():
            second = overspill("true", options=["--record", self.file])
        self.assertEqual(second.returncode, 0)
        self.assertIn("another job is recording", second.stderr)
        self.assertEqual(text_of(self.report(), 'id="peak"'), "192 MiB")

    def test_a_full_disk_does_not_stop_the_job(self):
        result = overspill(*JOB, 128, 64, options=[*SCARCE, "--record", "/dev/full"])
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertEqual(result.stderr.count("No space left"), 1)

    def test_a_plain_preload_records_too(self):
        variables = [f"OVERSPILL_RECORD={self.file}", "OVERSPILL_VRAM=128M"]
        preload = 'LD_PRELOAD="$0 $LD_PRELOAD" exec env "$@"'
        result = harness.alone("sh", "-c", preload, harness.LIBRARY, *variables, *JOB, 128, 64)
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertEqual(text_of(self.report(), 'id="peak"'), "192 MiB")
