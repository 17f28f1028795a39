import importlib.util
import unittest

from tests import harness


def card_and(*packages):
    """Skips a test, naming what it lacks."""
    if not harness.ON_CARD:
        return unittest.skip("needs a real card")
    missing = [name for name in packages if not importlib.util.find_spec(name)]
    return unittest.skipIf(missing, f"not installed: {', '.join(missing)}")
