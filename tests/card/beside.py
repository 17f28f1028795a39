"""Runs a command beside a process that fills the card: beside.py BYTES_LEFT COMMAND..."""

import subprocess
import sys
from pathlib import Path

fill = [sys.executable, Path(__file__).with_name("fill.py"), sys.argv[1]]
with subprocess.Popen(fill, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as neighbour:
    if neighbour.stdout.readline() != "full\n":
        sys.exit("could not fill the card")
    status = subprocess.call(sys.argv[2:])
sys.exit(status)
