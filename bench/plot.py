"""Draws step time against demand into step-time.svg in the build folder."""

from __future__ import annotations

import subprocess

from bench.examples import example, has_torch
from bench.placement import best_fixed, card_for, run
from bench.support import on_gpu
from tests import harness

DEMANDS = (100, 110, 125, 150, 180, 200)
PICTURE = harness.BUILD / "step-time.svg"
STYLE = """
set terminal svg size 720,420 font "sans-serif,14" background "white"
set termoption noenhanced
set border 3 linecolor "#777777"
set grid ytics linetype 1 linecolor "#e5e5e5"
set key top left reverse Left
set logscale y 2
set xrange [100:200]
set yrange [1:*]
set xtics 25 nomirror
set ytics nomirror
set format x "%g%%"
set format y "%gx"
set xlabel "Memory needed, as a share of the card"
set ylabel "Step time (1x: a card that is big enough)"
"""
LINES = """
plot $times using 1:2 title "--policy spill" with lp lw 2 pt 5 ps 0.6 lc "#d55e00", \
     $times using 1:3 title "--policy stage" with lp lw 2 pt 9 ps 0.7 lc "#e69f00", \
     $times using 1:4 title "--policy auto (default)" with lp lw 3 pt 7 ps 0.6 lc "#0072b2", \
     $times using 1:5 title "best fixed placement" with lines dashtype 2 lw 1.5 lc "#333333"
"""


def panel() -> str:
    job = example("sdxl_lora")
    fits = run(job)
    lines = []
    for percent in DEMANDS:
        card = card_for(fits.peak, percent)
        times = [run(job, policy, card).steady for policy in ("spill", "stage", "auto")]
        ratios = [ms / fits.steady for ms in (*times, best_fixed(job, card))]
        lines.append(" ".join(f"{value:.3f}" for value in (percent, *ratios)))
    title = f"An SDXL LoRA that needs {fits.peak / harness.GIB:.1f} GiB ({on_gpu()})"
    return "\n".join(["$times << END", *lines, "END", f'set title "{title}"', LINES])


def main() -> bool:
    if has_torch():
        subprocess.run([harness.ROOT / "scripts/setup", "gnuplot-nox"], check=True)
        script = STYLE + panel()
        PICTURE.write_bytes(subprocess.check_output(["gnuplot"], input=script.encode()))
        print(f"Drew {PICTURE}.\n")
    return True
