"""Lets a script see whether it runs under overspill, and where its GPU memory is.

Importing this package changes nothing: start the script with `overspill python script.py`.
"""

from __future__ import annotations

import ctypes
import dataclasses
import functools
import json
from typing import Any, Callable

from . import _files

__all__ = ["Stats", "active", "library_path", "stats"]


@dataclasses.dataclass(frozen=True)
class Stats:
    """This process's GPU allocations, over all of its cards. Its CUDA contexts are not counted."""

    vram_bytes: int = 0
    """In VRAM now."""
    spilled_bytes: int = 0
    """In system RAM now."""
    peak_vram_bytes: int = 0
    peak_spilled_bytes: int = 0
    peak_total_bytes: int = 0
    """The most that was allocated at once. The two peaks above may have come at different times."""
    staged_bytes: int = 0
    """Copied through VRAM for matrix products so far."""
    migrated_bytes: int = 0
    """Moved between VRAM and system RAM so far."""
    spill_cost: float | None = None
    """The estimated share of each step that is lost to spilling, from 0 to 1; None if unknown."""
    spill_cost_settled: bool = False
    """Whether that figure has stopped changing."""


def active() -> bool:
    """Whether this process runs under overspill, with a policy other than `off`."""
    return bool(_report().get("policy", "off") != "off")


def stats() -> Stats:
    """The figures at this moment, all empty without overspill. It never starts or waits for CUDA.

    Raises ValueError if the library is preloaded and an OVERSPILL_* variable has a bad value.
    """
    report = _report()
    return Stats(*(report.get(field.name, field.default) for field in dataclasses.fields(Stats)))


def library_path() -> str:
    """The installed library, for launchers that take an LD_PRELOAD variable but no command.

    Raises FileNotFoundError if it was not installed with this package.
    """
    return str(_files.prefix() / _files.LIBRARY)


@functools.lru_cache(maxsize=None)
def _reporter() -> Callable[[ctypes.Array[ctypes.c_char], int], int] | None:
    """The preloaded library's function. Loading the library now would be too late to get in."""
    try:
        function = ctypes.CDLL(None).overspill_stats
    except AttributeError:
        return None
    function.argtypes = [ctypes.c_char_p, ctypes.c_size_t]
    function.restype = ctypes.c_size_t
    return function


def _report() -> dict[str, Any]:
    reporter = _reporter()
    if reporter is None:
        return {}
    text = ctypes.create_string_buffer(4096)
    while (length := reporter(text, len(text))) >= len(text):
        text = ctypes.create_string_buffer(2 * length)
    report = dict(json.loads(text.value))
    if "error" in report:
        raise ValueError(report["error"])
    return report
