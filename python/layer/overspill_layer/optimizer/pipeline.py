"""Runs a step's batches, while the next one's moments arrive and the last one's leave.

    inward stream    fetch 1 | fetch 2  | fetch 3  |
    the job's stream         | update 1 | update 2 | update 3
    outward stream                      | return 1 | return 2 | return 3

Nothing is copied before the step begins, and the job's stream waits for every copy before it ends.
So to the rest of the job this is one more piece of work on its own stream.
"""

from __future__ import annotations

from typing import Any, Callable

import torch
from torch import Tensor

from .. import placed
from .batches import Batch

SLOTS = 3
# How often PyTorch's step reads or writes a tensor of a parameter's size.
PASSES, FUSED_PASSES = 20, 7

# Runs PyTorch's step on one group's parameters, which are the keys of their states.
Update = Callable[["dict[str, Any]", "dict[Tensor, dict[str, Tensor]]"], None]


class Trip:
    """A batch's visit to a slot."""

    def __init__(self, batch: Batch, slot: Tensor) -> None:
        self.states = {piece.parameter: dict(piece.state) for piece in batch.slices}
        self.pairs: list[tuple[Tensor, Tensor]] = []  # A moment, and its place in the slot.
        self.arrived: Any = None
        self.returned: Any = None
        offset = 0
        for piece in batch.slices:
            for name in piece.far:
                moment = piece.state[name]
                visitor = placed.shaped_like(moment, slot, offset)
                self.states[piece.parameter][name] = visitor
                self.pairs.append((moment, visitor))
                offset += placed.aligned(placed.size_of(moment))
        assert offset <= slot.numel()

    def copy_back(self) -> None:
        for moment, visitor in self.pairs:
            moment.copy_(visitor, non_blocking=True)


class Pipeline:
    """One step on the current card. Making it changes nothing."""

    def __init__(self, batches: list[Batch], slots: list[Tensor], streams: tuple[Any, Any]) -> None:
        self.batches = batches
        far = [batch for batch in batches if batch.far_size]
        self.trips = [Trip(batch, slots[nth % SLOTS]) for nth, batch in enumerate(far)]
        self.far_size = sum(batch.far_size for batch in far)
        self.main = torch.cuda.current_stream()
        self.inward, self.outward = streams
        self.failure: Exception | None = None

    def vram_traffic(self) -> int:
        """About as many bytes as the updates read and write."""
        return sum(
            placed.size_of(piece.parameter) * (FUSED_PASSES if batch.group["fused"] else PASSES)
            for batch in self.batches
            for piece in batch.slices
        )

    def attempt(self, action: Callable[..., None], *arguments: int) -> bool:
        """After one failure of ours no more is attempted: moments are updated where they lie."""
        if self.failure is None:
            try:
                action(*arguments)
            except Exception as error:
                self.failure = error
                torch.cuda.synchronize()
        return self.failure is None

    def begin(self) -> None:
        self.inward.wait_stream(self.main)
        self.inward.wait_stream(self.outward)  # The slots' last user may have had another stream.
        self.fetch(0)

    def fetch(self, nth: int) -> None:
        if nth >= len(self.trips):
            return
        if nth >= SLOTS:
            self.inward.wait_event(self.trips[nth - SLOTS].returned)
        with torch.cuda.stream(self.inward):
            for moment, visitor in self.trips[nth].pairs:
                visitor.copy_(moment, non_blocking=True)
        self.trips[nth].arrived = self.inward.record_event()

    def receive(self, nth: int) -> None:
        self.fetch(nth + 1)
        self.main.wait_event(self.trips[nth].arrived)

    def send_back(self, nth: int) -> None:
        self.outward.wait_stream(self.main)
        with torch.cuda.stream(self.outward):
            self.trips[nth].copy_back()
        self.trips[nth].returned = self.outward.record_event()

    def end(self) -> None:
        self.main.wait_stream(self.inward)
        self.main.wait_stream(self.outward)

    def run(self, update: Update) -> None:
        """Only PyTorch's own errors, and Ctrl-C, get out. The state in RAM is then up to date with
        whatever its step had done."""
        nth = 0
        try:
            self.attempt(self.begin)
            for batch in self.batches:
                if not batch.far_size or not self.attempt(self.receive, nth):
                    update(batch.group, {piece.parameter: piece.state for piece in batch.slices})
                    continue
                sent = False
                try:
                    update(batch.group, self.trips[nth].states)
                    sent = self.attempt(self.send_back, nth)
                finally:
                    if not sent:
                        self.trips[nth].copy_back()
                nth += 1
        finally:
            self.attempt(self.end)
