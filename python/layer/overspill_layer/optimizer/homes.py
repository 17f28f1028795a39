"""Creates the optimizer's moments in RAM or in VRAM, and moves them between the two.

Wherever it fails, the state is left whole, so PyTorch's own step can take over.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.multiprocessing.reductions import StorageWeakRef

from .. import library, placed
from ..placed import size_of
from .budget import MIB, at_least, at_most
from .checks import Entry

SMALLEST = MIB // 2  # Copying a smaller tensor takes less time than asking for the copy.
BLOCK = 128 * MIB  # RAM is taken in blocks of about this, and returns when a whole one is unused.


def in_ram_like(models: Sequence[Tensor]) -> Iterator[Tensor]:
    """An empty tensor in RAM for each model in turn, until the RAM budget is used up."""
    start = 0
    while start < len(models):
        end, size = start + 1, size_of(models[start])
        while end < len(models) and size + size_of(models[end]) <= BLOCK:
            end, size = end + 1, size + size_of(models[end])
        memories = placed.allocate([size_of(each) for each in models[start:end]], in_ram=True)
        if memories is None:
            return
        yield from map(placed.shaped_like, models[start:end], memories)
        start = end


def create(optimizer: Any, entries: list[Entry], first_steps: list[Tensor], outside: int) -> int:
    """Gives new parameters their state, with `outside` bytes of it in RAM if it can. Returns how
    many bytes went there."""
    wanted = [(nth, name) for nth, entry in enumerate(entries) for name in entry.moments]
    wanted = [each for each in wanted if size_of(entries[each[0]].parameter) >= SMALLEST]
    wanted.sort(key=lambda each: -size_of(entries[each[0]].parameter))
    models = [entries[nth].parameter.detach() for nth, _ in wanted]
    chosen = at_least([size_of(each) for each in models], outside)
    far = dict(zip((wanted[i] for i in chosen), in_ram_like([models[i] for i in chosen])))
    for nth, entry in enumerate(entries):
        state = {"step": first_steps[nth]}
        for name in entry.moments:
            there = far.get((nth, name))
            state[name] = torch.zeros_like(entry.parameter) if there is None else there.zero_()
        optimizer.state[entry.parameter] = state
    return sum(map(size_of, far.values()))


def move(moment: Tensor, home: Tensor) -> bool:
    """The moment stays the same object, so a state_dict that the job holds follows it. Another
    tensor on the same memory would not, so then the move is undone."""
    layout = moment.storage_offset(), moment.shape, moment.stride()
    home.copy_(moment)
    # The old memory may be given to another stream as soon as it is free.
    torch.cuda.current_stream().synchronize()
    old = StorageWeakRef(moment.untyped_storage())
    moment.data = home
    if old.expired():
        return True
    moment.data = home.new_empty(0).set_(
        torch.UntypedStorage._new_with_weak_ptr(old.cdata), *layout
    )
    return False


class Mover:
    def __init__(self) -> None:
        self.stuck: set[int] = set()  # The addresses of moments that something else refers to.

    def movable(self, moments: list[Tensor], in_ram: bool) -> list[Tensor]:
        return [
            each
            for each in moments
            if size_of(each) >= SMALLEST
            and placed.is_in_ram(each) == in_ram
            and each.data_ptr() not in self.stuck
        ]

    def move_all(self, moments: list[Tensor], homes: Iterator[Tensor]) -> int:
        moved = 0
        for moment, home in zip(moments, homes):
            if move(moment, home):
                moved += size_of(moment)
            else:
                self.stuck.add(moment.data_ptr())
        return moved

    def send_out(self, moments: list[Tensor], wanted: int) -> int:
        """Those that have spilled anyway go first, then the largest. Returns the bytes moved."""
        near = self.movable(moments, in_ram=False)
        near.sort(key=lambda m: (library.spilled_bytes(m.data_ptr(), size_of(m)), size_of(m)))
        near.reverse()
        chosen = [near[index] for index in at_least([size_of(each) for each in near], wanted)]
        return self.move_all(chosen, in_ram_like(chosen))

    def bring_home(self, moments: list[Tensor], room: int) -> int:
        """In order of address, so that whole blocks become unused. Returns the bytes moved."""
        far = sorted(self.movable(moments, in_ram=True), key=Tensor.data_ptr)
        chosen = [far[index] for index in at_most([size_of(each) for each in far], room)]
        if chosen:
            torch.cuda.empty_cache()  # Or they would split the blocks that activations use.
        return self.move_all(chosen, map(torch.empty_like, chosen))
