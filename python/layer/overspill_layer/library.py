"""The library's calls for this layer. Those that name no address act on the current card."""

from __future__ import annotations

import ctypes
import functools
from typing import Any


class Survey(ctypes.Structure):
    """Bytes of ordinary memory, which is all that `place` did not give, since the last survey."""

    capacity: int  # The VRAM that it can have.
    reserve: int  # What the first spill will take from that.
    peak: int  # The most that there was, in both tiers.
    idle: int  # What no work touched, and so needs no VRAM.

    _fields_ = [(name, ctypes.c_uint64) for name in ("capacity", "reserve", "peak", "idle")]


class Room(ctypes.Structure):
    capacity: int  # As a survey's.
    ram: int  # What is left of the job's RAM budget.

    _fields_ = [(name, ctypes.c_uint64) for name in ("capacity", "ram")]


SIGNATURES: dict[str, tuple[Any, ...]] = {
    "has_spilled": (ctypes.c_bool,),
    "place": (ctypes.c_uint64, ctypes.c_size_t, ctypes.c_bool),
    "release": (None, ctypes.c_uint64),
    "spilled_bytes": (ctypes.c_size_t, ctypes.c_uint64, ctypes.c_size_t),
    "survey": (ctypes.c_bool, ctypes.POINTER(Survey)),
    "room": (ctypes.c_bool, ctypes.POINTER(Room)),
    "note_prefetched": (None, ctypes.c_uint64),
    "note_streamed": (None, ctypes.c_uint64, ctypes.c_uint64),
    "note_stood_aside": (None, ctypes.c_char_p),
}


@functools.lru_cache(maxsize=None)
def function(name: str) -> Any:
    return ctypes.CFUNCTYPE(*SIGNATURES[name])((f"overspill_{name}", ctypes.CDLL(None)))


def is_loaded() -> bool:
    """It is not in a process whose parent dropped LD_PRELOAD but kept PYTHONPATH."""
    try:
        return all(function(name) for name in SIGNATURES)
    except AttributeError:
        return False


def has_spilled() -> bool:
    return bool(function("has_spilled")())


def place(size: int, in_ram: bool) -> int:
    """The address of new memory that stays in that tier, or 0. It counts like any other."""
    return int(function("place")(size, in_ram))


def release(address: int) -> None:
    """Waits for the GPU, as cuMemFree does."""
    function("release")(address)


def spilled_bytes(address: int, size: int) -> int:
    return int(function("spilled_bytes")(address, size))


def survey() -> Survey | None:
    """None if nothing can spill from this card."""
    found = Survey()
    return found if function("survey")(ctypes.byref(found)) else None


def room() -> Room | None:
    """None unless this card can spill and the policy in effect is overlap."""
    found = Room()
    return found if function("room")(ctypes.byref(found)) else None


def note_prefetched(size: int) -> None:
    function("note_prefetched")(size)


def note_streamed(size: int, updated: int) -> None:
    function("note_streamed")(size, updated)


def note_stood_aside(reason: str) -> None:
    """The summary gives the job's first reason."""
    function("note_stood_aside")(reason.encode(errors="replace"))
