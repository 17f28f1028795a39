"""Opens the report in headless Chromium, and checks what the browser made of it."""

import html
import json
import re

from tests.cli.report.support import HOSTILE, VERSION_1, InFolder, recording
from tests.harness import ROOT, run

# The page allows no script, so a page of our own frames it and looks in.
INSPECTOR = """<!doctype html><iframe src="job.html" style="width:%dpx;height:900px"></iframe>
<pre id="found"></pre><script>
onload = () => {
  const frame = frames[0], page = frame.document, one = (name) => page.querySelector(name);
  const box = (name) => one(name).getBoundingClientRect();
  const ink = (name) => frame.getComputedStyle(one(name));
  found.textContent = JSON.stringify({
    title: page.title,
    command: one("#command").textContent,
    active: page.querySelectorAll("script, img, link, iframe, [src], [href]").length,
    fetched: frame.performance.getEntriesByType("resource").length,
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    background: ink("body").backgroundColor,
    texts: ["h1", ".facts", ".tick"].map((name) => ink(name).color),
    vram: box("path.vram").height,
    total: box("path.spilled").height,
    limit: box(".memory svg").bottom - box(".limit").top,
    width: box(".memory svg").width,
  });
};
</script>"""


def luminance(colour):
    shares = [int(part) / 255 for part in re.findall(r"\d+", colour)[:3]]
    linear = [c / 12.92 if c < 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in shares]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]


class Page(InFolder):
    @classmethod
    def setUpClass(cls):
        run(ROOT / "scripts/setup", "chromium", timeout=600).check_returncode()

    def open(self, text, width=1000, dark=False):
        self.report(text)
        inspector = self.page.with_name("inspector.html")
        inspector.write_text(INSPECTOR % width)
        result = run(
            "chromium",
            "--headless",
            "--no-sandbox",
            "--disable-gpu",
            "--disable-background-networking",
            "--allow-file-access-from-files",
            f"--user-data-dir={self.page.with_name('profile')}",
            f"--blink-settings=preferredColorScheme={0 if dark else 1}",
            "--dump-dom",
            inspector.as_uri(),
            timeout=120,
        )
        found = re.search('id="found">(.+?)</pre>', result.stdout)
        self.assertTrue(found, result.stderr)
        return json.loads(html.unescape(found[1]))

    def test_the_chart_is_drawn_to_scale(self):
        page = self.open(recording((6, 6)))
        self.assertGreater(page["total"], 150)
        self.assertAlmostEqual(page["vram"] / page["total"], 6 / 12, delta=0.01)
        self.assertAlmostEqual(page["limit"] / page["total"], 8 / 12, delta=0.01)

    def test_it_is_legible_in_light_and_dark(self):
        for dark in (False, True):
            page = self.open(VERSION_1.read_text(), dark=dark)
            self.assertEqual(luminance(page["background"]) < 0.1, dark)
            for colour in page["texts"]:
                low, high = sorted(luminance(c) + 0.05 for c in (colour, page["background"]))
                self.assertGreater(high / low, 4.5)

    def test_a_hostile_command_stays_text_and_fits_a_phone(self):
        page = self.open(recording((7, 3), text=HOSTILE + "y" * 150), width=360)
        self.assertEqual(page["title"], "overspill: This job is about 3.0 GiB over your 8 GiB card")
        self.assertTrue(page["command"].startswith(HOSTILE[:-5]))
        self.assertEqual((page["active"], page["fetched"], page["overflow"]), (0, 0, 0))
        self.assertGreater(page["width"], 200)
