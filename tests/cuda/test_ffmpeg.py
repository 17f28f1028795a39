"""A real client: ffmpeg reverses a video on the card, which takes 1.3 GB."""

import shutil
import unittest

from tests import harness
from tests.cuda.support import Scenario
from tests.harness import MIB, ON_CARD, SANITIZER

ON_THE_CARD = "format=nv12,hwupload_cuda,reverse,hwdownload,format=nv12"


def ffmpeg(filters, seconds):
    source = ["-f", "lavfi", "-i", f"testsrc2=s=1920x1080:r=30:d={seconds}"]
    return ["ffmpeg", "-v", "error", *source, "-vf", filters, "-f", "framemd5", "-"]


def has_cuda_filters():
    return shutil.which("ffmpeg") and "hwupload_cuda" in harness.run("ffmpeg", "-filters").stdout


@unittest.skipIf("tsan" in SANITIZER, "ffmpeg's own threads are not instrumented")
@unittest.skipIf(ON_CARD and not has_cuda_filters(), "needs ffmpeg with CUDA filters")
class Ffmpeg(Scenario):
    def assert_same_frames(self, result, seconds):
        on_cpu = self.expect(harness.run(*ffmpeg("format=nv12,reverse", seconds), timeout=120))
        self.assertEqual(result.stdout, on_cpu.stdout)
        self.assertGreater(len(result.stdout.splitlines()), 30 * seconds)

    @harness.unsanitized_only
    def test_dies_alone_and_finishes_with_the_same_frames_as_the_cpu(self):
        command = ffmpeg(ON_THE_CARD, 14)
        alone = self.start(command, full=True, status=None, timeout=120)
        self.assertNotEqual(alone.returncode, 0)
        self.assertIn("CUDA_ERROR_OUT_OF_MEMORY", alone.stderr)
        ours = self.on_full_card(command, timeout=120)
        self.assertGreater(ours.summary["peak_spilled_bytes"], 256 * MIB)
        self.assert_same_frames(ours, 14)

    def test_under_a_cap_on_the_oldest_driver(self):
        self.assert_same_frames(self.capped(ffmpeg(ON_THE_CARD, 1), sim=("--driver", "12.0")), 1)
