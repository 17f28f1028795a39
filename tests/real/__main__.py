"""Runs real programs alone and under overspill: python3 -m tests.real [NAME...]

NAME chooses tests/real/test_NAME.py. To add a program, add such a file; see programs.py.
"""

import sys
import unittest
from pathlib import Path

known = sorted(path.stem[len("test_") :] for path in Path(__file__).parent.glob("test_*.py"))
chosen = [name for word in sys.argv[1:] for name in word.split(",") if name] or known
if unknown := [name for name in chosen if name not in known]:
    sys.exit(f"There is no program {unknown[0]!r}. REAL can name {', '.join(known)}.")
suite = unittest.defaultTestLoader.loadTestsFromNames(f"tests.real.test_{name}" for name in chosen)
result = unittest.TextTestRunner(verbosity=2).run(suite)
for test, reason in result.skipped:
    print(f"Skipped, so not shown to work: {test}: {reason}", file=sys.stderr)
sys.exit(not result.wasSuccessful())
