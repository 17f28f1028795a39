"""How much PyTorch may have allocated. Pure: it knows neither PyTorch nor the library.

A period ends with each backward pass. Demand is what would be allocated if nothing had left.
"""

from __future__ import annotations

import collections

from ..optimizer.budget import Budget, margin

HISTORY = 8  # Periods. Batches differ in size, and the largest must be provided for.


class Ceiling:
    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        # For the gaps in PyTorch's cache, and for what is allocated between two looks at it.
        # It never shrinks: a byte that spills costs several times as much as one that travels.
        self.slack = capacity // 16
        self.budget = Budget()
        self.calm = 0  # Periods since PyTorch's cache last had to be renewed.
        self.peaks = collections.deque([0], HISTORY)  # Of demand. The last is this period's.
        self.binding = False  # Whether this period's forward pass kept to it, so lower would help.

    @property
    def height(self) -> int:
        return self.capacity - self.slack

    @property
    def cache_size(self) -> int:
        return self.capacity - 2 * margin(self.capacity)

    @property
    def window(self) -> int:
        """The bytes next to the running operator that are in VRAM whatever the ceiling says,
        because the GPU would otherwise wait for every copy."""
        return self.capacity // 32

    def note_demand(self, demand: int) -> None:
        self.peaks[-1] = max(self.peaks[-1], demand)

    def excess(self, demand: int) -> int:
        """The bytes that should be on their way out by now."""
        return max(*self.peaks, demand + self.window) - self.height

    def close_period(self, capacity: int, reserved: int) -> bool:
        """Whether PyTorch's cache has outgrown the card, and renewing it would help."""
        self.capacity = capacity
        shortage = self.budget.close_period(capacity - reserved, capacity)
        outgrown = shortage > 0 and self.binding
        # After a calm spell the cause is likely to have passed, as an evaluation does.
        if outgrown and self.calm <= HISTORY:
            self.slack += min(shortage, capacity // 8)
        if outgrown:
            self.budget.note_move(outward=True)
        self.calm = 0 if outgrown else self.calm + 1
        self.peaks.append(0)
        self.binding = False
        return outgrown
