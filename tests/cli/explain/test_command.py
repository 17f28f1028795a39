"""The command line of `overspill explain`, and input that is not a log."""

import gzip
import tempfile
import unittest
from pathlib import Path

from tests.cli.explain.logs import explain, torch
from tests.harness import OVERSPILL, run


class Command(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.log = Path(folder.name, "job.log")
        self.log.write_text(torch())

    def refused(self, message, *words):
        result = run(OVERSPILL, "explain", *words)
        self.assertEqual((result.returncode, result.stdout), (125, ""))
        self.assertIn(message, result.stderr)

    def test_a_file_and_standard_input_read_alike(self):
        from_file = run(OVERSPILL, "explain", self.log, "--json").stdout
        self.assertIn("too-big", from_file)
        self.assertEqual(run(OVERSPILL, "explain", "--json", "-", stdin=torch()).stdout, from_file)

    def test_an_empty_log_points_at_standard_error(self):
        diagnosis = explain("")
        self.assertEqual((diagnosis["cause"], diagnosis["certain"]), ("not-oom", False))
        self.assertIn("empty", diagnosis["summary"])
        self.assertIn("2>&1", diagnosis["advice"][0])

    def test_a_log_in_another_script_is_not_empty(self):
        self.assertNotIn("empty", explain("显存不足\n")["summary"])
        self.assertIn("empty", explain("\ufeff\r\n")["summary"])

    def test_bad_input_is_named(self):
        self.refused("missing\\x1b[2J: No such file", "missing\x1b[2J")
        self.refused("Is a directory", self.log.parent)
        self.refused("unknown option --jsno", "--jsno")
        self.refused("one log", self.log, self.log)
        self.log.write_bytes(gzip.compress(torch().encode()))
        self.refused("compressed", self.log)
        self.log.write_bytes(b"\x89PNG\r\n\x1a\n")
        self.refused("picture", self.log)

    def test_lost_output_is_an_error(self):
        result = run("sh", "-c", '"$0" explain "$1" >/dev/full', OVERSPILL, self.log)
        self.assertEqual(result.returncode, 125)
        self.assertIn("No space left", result.stderr)

    def test_help(self):
        self.assertIn("2>&1 | overspill explain", run(OVERSPILL, "explain", "--help").stdout)
