"""Real programs, whose shaders really run: ffmpeg's Vulkan filters, and wgpu."""

import sys
from pathlib import Path

from tests import harness
from tests.vulkan.support import RealProgramCase, from_pypi


@harness.unsanitized_only
class Programs(RealProgramCase):
    def ffmpeg(self, filters):
        source = ["-f", "lavfi", "-i", "testsrc2=s=640x480:r=3:d=1"]
        chain = f"format=rgba,hwupload,{filters},hwdownload,format=rgba"
        words = ["-v", "error", "-init_hw_device", "vulkan", *source, "-vf", chain]
        result = self.assert_rescued("ffmpeg", *words, "-f", "md5", "-", card="2M")
        self.assertRegex(result.stdout, "^MD5=")

    def test_ffmpegs_own_filters(self):
        self.ffmpeg("hflip_vulkan,scale_vulkan=320:240,avgblur_vulkan")

    def test_ffmpeg_with_libplacebo(self):
        self.ffmpeg("libplacebo=w=800:h=600")

    def test_wgpu(self):
        job, env = (
            Path(__file__).with_name("wgpu_job.py"),
            {"PYTHONPATH": from_pypi("wgpu==0.33.0")},
        )
        result = self.assert_rescued(sys.executable, job, card="64M", env=env)
        self.assertRegex(result.stdout, "^[0-9a-f]{64}$")
