"""How many bytes of state belong in RAM. Pure: it knows neither PyTorch nor the library.

A period is one turn of the job's loop. Its surplus is the VRAM that the job's ordinary memory left
unused, and is negative if some of that memory had no place.
"""

from __future__ import annotations

from collections.abc import Sequence

MIB = 1 << 20
# One short period may be a checkpoint or an evaluation, which is not worth moving anything for.
SHORT_PERIODS = 2
FIRST_PATIENCE = 4


def margin(capacity: int) -> int:
    """VRAM that is left over on purpose, since PyTorch's cache is never laid out twice alike."""
    return capacity // 128 + 4 * MIB


class Budget:
    def __init__(self) -> None:
        self.surpluses: list[int] = []  # Of the latest periods, since state last moved.
        self.patience = FIRST_PATIENCE  # Periods with room to spare before state comes home.
        self.came_home = False

    def close_period(self, surplus: int, capacity: int) -> int:
        """The bytes that should leave VRAM now. Negative: those that may come home."""
        self.surpluses = [*self.surpluses, surplus][-self.patience :]
        recent = self.surpluses[-SHORT_PERIODS:]
        if len(recent) == SHORT_PERIODS and max(recent) < 0:
            return margin(capacity) - max(recent)
        if len(self.surpluses) == self.patience and min(self.surpluses) > 4 * margin(capacity):
            return margin(capacity) - min(self.surpluses)
        return 0

    def note_move(self, outward: bool) -> None:
        """A job that takes back the room that it left gets longer to show its needs next time."""
        if outward and self.came_home:
            self.patience *= 4
        self.came_home = not outward
        self.surpluses = []


def at_most(sizes: Sequence[int], limit: int) -> list[int]:
    """The indexes of those that fit in `limit`, taken in order."""
    taken = []
    for index, size in enumerate(sizes):
        if size <= limit:
            taken.append(index)
            limit -= size
    return taken


def at_least(sizes: Sequence[int], wanted: int) -> list[int]:
    """The indexes of some that make up `wanted` with little to spare, or of all. Earlier ones are
    preferred."""
    taken = at_most(sizes, wanted)
    others = set(range(len(sizes))).difference(taken)
    missing = wanted - sum(sizes[index] for index in taken)
    if missing <= 0 or not others:
        return taken
    last = min(others, key=lambda index: (sizes[index], index))
    needless = set(at_most([sizes[index] for index in taken], sizes[last] - missing))
    return [*(index for nth, index in enumerate(taken) if nth not in needless), last]
