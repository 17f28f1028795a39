"""Makes recordings by hand, and reads the report's page."""

import html
import json
import re
import sys
import tempfile
import unittest
from pathlib import Path

from tests.harness import GIB, OVERSPILL, run

HERE = Path(__file__).parent
JOB = [sys.executable, "-I", "-S", HERE / "job.py"]
# Written by the first release. Every later one must read it, so it is never made again.
VERSION_1 = HERE / "version-1.jsonl"
HOSTILE = "x</pre></script><script>document.title='owned'</script><img src=x>&amp;\"\x1b[2J\u202e"
FINISHED = {"type": "end", "ms": 9000, "exit_status": 0, "signal": 0, "oom_killed": False}


def recording(*cards, end=(FINISHED,), text="python train.py", version=1):
    """A job that holds (vram, spilled) GiB on each of some 8 GiB cards."""
    header = {"format": "overspill-recording", "version": version, "command": text, "policy": text}
    figures = [{"vram": int(vram * GIB), "spilled": int(spilled * GIB)} for vram, spilled in cards]
    names = [
        {"type": "card", "card": n, "ordinal": n, "name": text, "capacity": 8 * GIB}
        for n in range(len(cards))
    ]
    lines = [header, *names, {"type": "sample", "ms": 1000, "cards": figures}, *end]
    return "".join(json.dumps(line) + "\n" for line in lines)


def text_of(page, start):
    """The text that follows the tag which ends in `start`."""
    return html.unescape(re.search(f"{start}>([^<]*)", page)[1])


class InFolder(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.file, self.page = Path(folder.name, "job.jsonl"), Path(folder.name, "job.html")

    def report(self, text=None):
        if text is not None:
            self.file.write_bytes(text.encode())
        result = run(OVERSPILL, "report", self.file, "-o", self.page)
        self.assertEqual(result.returncode, 0, result.stderr)
        return self.page.read_text("utf-8")
