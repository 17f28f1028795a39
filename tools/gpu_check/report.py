"""The one Markdown file that a user can attach to a bug."""

from __future__ import annotations

import collections
import textwrap
from pathlib import Path

from tools.gpu_check.suites import Outcomes, short_name


def block(text: str) -> str:
    """Indented, so that whatever a program printed stays text."""
    printable = "".join(c if c.isprintable() or c == "\n" else "?" for c in text.strip("\n"))
    return textwrap.indent(printable, "    ") + "\n"


class Report:
    def __init__(self, path: Path, simulated: bool) -> None:
        self.path, self.simulated = path, simulated
        self.parts: list[str] = []
        path.write_text("")

    def section(self, title: str) -> None:
        self.parts.append(f"\n## {title}\n\n")

    def text(self, text: str) -> None:
        self.parts.append(block(text))

    def finding(self, label: str, text: str) -> None:
        indented = textwrap.indent(text, "  ")
        self.text(f"{label}:\n{indented}" if "\n" in text else f"{label}: {text}")

    def write(self, verdict: str, outcomes: Outcomes) -> None:
        for test, story in outcomes.problems():
            self.section("Failed")
            self.text(f"{short_name(test)}\n{story}")
        reasons = collections.defaultdict(list)
        for test, reason in outcomes.skipped:
            reasons[reason].append(short_name(test))
        self.section("Skipped")
        for reason, names in sorted(reasons.items()):
            self.finding(reason, "\n".join(names))
        self.section("Passed")
        self.text("\n".join(map(short_name, outcomes.passed)))

        source = "SIMULATED: no card ran any of this." if self.simulated else "Measured on a card."
        whole = f"# overspill gpu-check\n\n{source} {verdict}\n{''.join(self.parts)}"
        if Path.home() != Path("/"):
            whole = whole.replace(f"{Path.home()}/", "~/")
        self.path.write_text(whole, encoding="utf-8")
