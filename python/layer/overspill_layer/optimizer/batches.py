"""Cuts a step into batches, each small enough for its moments to fit in one slot of VRAM."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from torch import Tensor

from .. import placed
from ..placed import aligned, size_of
from .budget import MIB
from .checks import Entry

# Tensors are cut at multiples of this many elements, where PyTorch's foreach kernels cut them too.
# Each element then meets the same vector code as in the whole tensor.
GRAIN = 1 << 16


def slot_size(state_bytes: int) -> int:
    """Small slots leave the job more VRAM, and large ones take fewer launches."""
    return min(max(state_bytes // 192 // (2 * MIB), 4), 16) * 2 * MIB


class Slice(NamedTuple):
    """A parameter, or a part of one, as PyTorch's step wants it."""

    parameter: Tensor  # With its gradient.
    state: dict[str, Tensor]
    far: tuple[str, ...]  # The moments that are in RAM.


class Batch:
    """Slices of one parameter group."""

    def __init__(self, group: dict[str, Any]) -> None:
        self.group = group
        self.slices: list[Slice] = []
        self.size = 0  # Of its parameters. PyTorch's temporaries are about as large.
        self.far_size = 0

    def add(self, piece: Slice, slot: int) -> bool:
        size = aligned(size_of(piece.parameter))
        far_size = size * len(piece.far)
        if self.size + size > slot // 2 or self.far_size + far_size > slot:
            return False
        self.slices.append(piece)
        self.size += size
        self.far_size += far_size
        return True


def flat(tensor: Tensor) -> Tensor:
    return tensor.detach().as_strided((tensor.numel(),), (1,))


def slices_of(entry: Entry, state: dict[str, Tensor], slot: int) -> Iterator[Slice]:
    whole = entry.parameter
    far = tuple(name for name in entry.moments if placed.is_in_ram(state[name]))
    length = slot // max(len(far), 2) // whole.element_size() // GRAIN * GRAIN
    if whole.numel() <= length:
        yield Slice(whole, state, far)
        return
    tensors = [whole, whole.grad, *(state[name] for name in entry.moments)]
    parts = zip(*(flat(each).split(length) for each in tensors))
    for nth, (parameter, gradient, *moments) in enumerate(parts):
        parameter.grad = gradient
        # PyTorch counts a step for each slice, so only one of them gets the real count.
        step = state["step"].clone() if nth else state["step"]
        yield Slice(parameter, {"step": step, **dict(zip(entry.moments, moments))}, far)


def spread(batches: list[Batch]) -> Iterator[tuple[float, Batch]]:
    """Gives each a moment between 0 and 1, by its share of the work."""
    total, done = sum(batch.size + batch.far_size for batch in batches) + 1, 0
    for batch in batches:
        yield (done + (batch.size + batch.far_size) / 2) / total, batch
        done += batch.size + batch.far_size


def plan(optimizer: Any, entries: list[Entry], slot: int) -> list[Batch]:
    """Batches with nothing in RAM go between the others, so the GPU has work while those travel."""
    near: list[Batch] = []
    far: list[Batch] = []
    for entry in entries:
        for piece in slices_of(entry, optimizer.state[entry.parameter], slot):
            kind = far if piece.far else near
            if not (kind and kind[-1].group is entry.group and kind[-1].add(piece, slot)):
                kind.append(Batch(entry.group))
                added = kind[-1].add(piece, slot)
                assert added
    return [batch for _, batch in sorted([*spread(near), *spread(far)], key=lambda pair: pair[0])]
