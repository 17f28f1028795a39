"""What the optimizers on one card share: its budget, its slots and its streams."""

from __future__ import annotations

import contextlib
import weakref
from typing import Any

import torch
from torch import Tensor

from .. import library, placed
from ..placed import size_of
from . import batches, homes
from .budget import Budget, margin
from .checks import Entry
from .pipeline import SLOTS, Pipeline, Update


def state_size(entries: list[Entry]) -> int:
    return sum(size_of(entry.parameter) * len(entry.moments) for entry in entries)


def first_step_count(entry: Entry, update: Update) -> Tensor:
    """Its type, shape and device depend on the release and the options, so PyTorch is asked."""
    sample = entry.parameter.new_zeros(1)
    sample.grad = torch.zeros_like(sample)
    states: dict[Tensor, dict[str, Tensor]] = {sample: {}}
    update(entry.group, states)
    assert set(states[sample]) == {"step", *entry.moments}
    return torch.zeros_like(states[sample]["step"])


class Card:
    """Every method needs this card to be the current one."""

    def __init__(self) -> None:
        self.engaged = False  # Steps here are ours, from the first that was short of VRAM on.
        self.budget = Budget()
        self.mover = homes.Mover()
        self.stepped: set[int] = set()  # The optimizers that have, in this period.
        self.need = 0  # The VRAM that the job's ordinary memory is thought to need.
        self.owed = 0  # Bytes that should still leave VRAM. Negative: that may come home.
        self.jumped = False  # Whether that need has just risen by far more than a cache drifts.
        self.slots: list[Tensor] = []
        self.streams: tuple[Any, Any] | None = None
        self.watchers: list[Any] = []  # Of the gradients: see empty_cache.

    def wants(self, optimizer: Any, entries: list[Entry]) -> bool:
        """Whether this step should be ours. It changes nothing that the job can see."""
        new = state_size([each for each in entries if not optimizer.state.get(each.parameter)])
        period_over = id(optimizer) in self.stepped
        if self.engaged and not new and not period_over:
            self.stepped.add(id(optimizer))
            return True
        survey = library.survey()
        if survey is None:
            return False
        self.stepped = {id(optimizer), *(() if period_over else self.stepped)}
        before = self.need
        self.need = max(survey.peak - survey.idle, 0 if period_over else self.need)
        surplus = survey.capacity - self.need
        self.jumped = surplus < 0 and self.need > before + survey.capacity // 8
        self.owed = self.budget.close_period(surplus, survey.capacity)
        if new and new > surplus:
            self.owed = new - surplus + survey.reserve + margin(survey.capacity)
        if self.engaged or library.has_spilled():
            return self.engaged or new > surplus or self.is_short(entries, new, survey.capacity)
        # `need` includes PyTorch's cache, so it does not prove that the job would have spilled.
        return bool(new) and self.is_short(entries, new, survey.capacity)

    @staticmethod
    def is_short(entries: list[Entry], new: int, capacity: int) -> bool:
        """Whether PyTorch's own step cannot fit. Its foreach form copies one moment of a group."""
        copies: dict[int, int] = {}
        for parameter, group in entries:
            if not group["fused"] and group["foreach"] is not False:
                copies[id(group)] = copies.get(id(group), 0) + size_of(parameter)
        return bool(torch.cuda.memory_allocated() + new + max([0, *copies.values()]) > capacity)

    def prepare(self, optimizer: Any, entries: list[Entry], update: Update) -> Pipeline:
        """Puts the state where it belongs, and plans the step. It changes no value."""
        slot = batches.slot_size(state_size(entries))
        slot = max([slot, *(each.numel() for each in self.slots)])
        new = [each for each in entries if not optimizer.state.get(each.parameter)]
        # What a checkpoint leaves in PyTorch's cache would look like need for as long as it stayed.
        stale_cache = not self.engaged or self.jumped
        self.engaged, self.jumped = True, False
        if new:
            self.create(optimizer, new, update, slot)
        elif self.owed:
            stale_cache |= self.move(optimizer, entries, slot)
        if stale_cache:
            self.empty_cache(entries)

        planned = batches.plan(optimizer, entries, slot)
        slots: list[Tensor] = []
        if any(batch.far_size for batch in planned):
            # Slots from PyTorch's cache will do for one step, though they may have spilled.
            slots = (
                self.slots
                if self.take_slots(slot)
                else torch.empty(SLOTS, slot, dtype=torch.uint8, device="cuda").unbind()
            )
        elif not placed.stretches_in_ram:
            self.slots = []
        self.streams = self.streams or (torch.cuda.Stream(), torch.cuda.Stream())
        return Pipeline(planned, slots, self.streams)

    def take_slots(self, size: int) -> bool:
        if not self.slots or self.slots[0].numel() < size:
            self.slots = []
            self.slots = placed.allocate([size] * SLOTS, in_ram=False) or []
        return bool(self.slots)

    def outward(self, slot: int) -> int:
        """What is owed, and the room that the slots will take."""
        return self.owed + (0 if self.slots else SLOTS * slot) if self.owed > 0 else 0

    def create(self, optimizer: Any, entries: list[Entry], update: Update, slot: int) -> None:
        samples = {id(entry.group): entry for entry in entries}
        counts = {group: first_step_count(entry, update) for group, entry in samples.items()}
        outside = self.outward(slot)
        if outside:
            torch.cuda.empty_cache()
            self.take_slots(slot)
        steps = [counts[id(entry.group)].clone() for entry in entries]
        self.need += state_size(entries) - homes.create(optimizer, entries, steps, outside)
        self.owed = 0
        if outside:
            self.budget.note_move(outward=True)

    def move(self, optimizer: Any, entries: list[Entry], slot: int) -> bool:
        moments = [
            optimizer.state[each.parameter][name] for each in entries for name in each.moments
        ]
        outward = self.owed > 0
        if outward:
            moved = self.mover.send_out(moments, self.outward(slot))
            self.owed = max(self.owed - moved, 0)
        else:
            moved = self.mover.bring_home(moments, -self.owed)
            self.owed += moved
        if moved:
            self.budget.note_move(outward)
        return moved > 0

    def empty_cache(self, entries: list[Entry]) -> None:
        """Cached blocks that have spilled come back in VRAM if they are freed and allocated again.
        That is quicker than migration, and the only way where the driver has none. The gradients
        hold on to some of them for now, so it is done again when the last gradient goes."""
        torch.cuda.empty_cache()
        library.survey()  # The peak so far says nothing of the new arrangement.
        for watcher in self.watchers:
            watcher.detach()
        alive = len(entries)

        def gradient_freed() -> None:
            nonlocal alive
            alive -= 1
            with contextlib.suppress(Exception):
                if not alive and not torch.cuda.is_current_stream_capturing():
                    torch.cuda.empty_cache()

        self.watchers = [weakref.finalize(each.parameter.grad, gradient_freed) for each in entries]
        for watcher in self.watchers:
            watcher.atexit = False
