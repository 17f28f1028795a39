"""The RAM that parcels wait in. Taking it from the library is slow, so it is kept and reused."""

from __future__ import annotations

import weakref

from torch import Tensor

from .. import placed
from ..optimizer.budget import MIB

BLOCK = 64 * MIB
PATIENCE = 8  # Periods that a block may go unused before it is given back.


class Space:
    """Part of a block, which is taken for as long as this object lives."""

    def __init__(self, block: Block, memory: Tensor) -> None:
        self.block, self.memory = block, memory


class Block:
    """It is filled from its start, and starts over once it is empty."""

    def __init__(self, memory: Tensor) -> None:
        self.memory, self.size = memory, memory.numel()
        self.spaces: weakref.WeakSet[Space] = weakref.WeakSet()
        self.filled = 0
        self.unused_for = 0

    def take(self, size: int) -> Space | None:
        start = self.filled if self.spaces else 0
        if start + size > self.size:
            return None
        space = Space(self, self.memory[start : start + size])
        self.spaces.add(space)
        self.filled, self.unused_for = start + placed.aligned(size), 0
        return space

    def retire(self) -> None:
        """The job has a tensor in it, so it is never filled again."""
        self.size = 0


class Parking:
    def __init__(self) -> None:
        self.blocks: list[Block] = []
        self.room = 0  # The bytes of new blocks that this period may still take.

    def take(self, size: int) -> Space | None:
        """On the current card. None if the RAM is used up."""
        for block in self.blocks:
            if space := block.take(size):
                return space
        wanted = max(size, min(BLOCK, self.room))
        if wanted > self.room:
            return None
        memories = placed.allocate([wanted], in_ram=True)
        self.room = self.room - wanted if memories else 0
        if not memories:
            return None
        self.blocks.append(Block(memories[0]))
        return self.blocks[-1].take(size)

    def close_period(self, ram_room: int) -> None:
        """The library cannot take blocks back when it needs RAM to keep the job alive. So they get
        no more than half of what the job's budget has left."""
        for block in self.blocks:
            block.unused_for += 1
        self.blocks = [each for each in self.blocks if each.spaces or each.unused_for <= PATIENCE]
        self.room = max((ram_room - sum(each.size for each in self.blocks)) // 2, 0)
