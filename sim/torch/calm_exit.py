"""Makes Python wait, before it shuts down, until its other threads have come to rest.

PyTorch's autograd and gloo threads let go of their last work after the caller has moved on, and
need the GIL for it. A C++ thread that asks for the GIL during shutdown aborts the process, with or
without overspill. `make torch` has its environment import this, so exit statuses can be trusted.
"""

from __future__ import annotations

import atexit
import os
import time

PATIENCE_SECONDS = 5


def is_busy(thread: str) -> bool:
    """Reading a file gives up the GIL, so a thread that was waiting for it shows as running."""
    try:
        with open(f"/proc/self/task/{thread}/stat", "rb") as stat:
            return stat.read().rpartition(b")")[2].split()[0] in (b"R", b"D")
    except (FileNotFoundError, ProcessLookupError):
        return False


@atexit.register
def wait_for_threads() -> None:
    own = os.path.basename(os.readlink("/proc/thread-self"))
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline and any(
        is_busy(thread) for thread in os.listdir("/proc/self/task") if thread != own
    ):
        time.sleep(0.001)
