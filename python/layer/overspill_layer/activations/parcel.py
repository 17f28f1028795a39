"""One saved storage's trip to RAM and back.

    state     its bytes are in      next
    HOME      VRAM                  LEAVING, once nothing else holds the storage
    LEAVING   VRAM, and going out   AWAY when the job needs the room; HOME if it is wanted first
    AWAY      RAM                   ARRIVING
    ARRIVING  RAM, and coming back  HOME, for good

The storage stays the same object, and is only resized to nothing, so its tensors keep their layouts
and versions. The job computes on its card's default stream, which is called `main` here.
"""

from __future__ import annotations

import enum
import functools
import sys
import weakref
from typing import Any

import torch
from torch import Tensor

from .parking import Space

State = enum.Enum("State", "HOME LEAVING AWAY ARRIVING")


class Link:
    """What the parcels of one card share."""

    def __init__(self, index: int) -> None:
        self.main = torch.cuda.default_stream(index)
        self.inward, self.outward = torch.cuda.Stream(index), torch.cuda.Stream(index)
        self.away = 0  # Bytes.

    def send(self, parcels: list[Parcel]) -> None:
        """Each has its space. Changing streams takes the host longer than asking for a copy."""
        self.outward.wait_stream(self.main)
        with torch.cuda.stream(self.outward):
            for parcel in parcels:
                parcel.send()

    def fetch(self, parcels: list[Parcel]) -> None:
        with torch.cuda.stream(self.main):
            for parcel in parcels:
                parcel.storage.resize_(parcel.size)
        self.inward.wait_stream(self.main)  # Earlier work may still be using that memory.
        with torch.cuda.stream(self.inward):
            for parcel in parcels:
                parcel.fetch()


class Saved:
    """What autograd holds in place of a tensor that it saved. These keep their parcel alive."""

    def __init__(self, tensor: Tensor, parcel: Parcel) -> None:
        self.tensor, self.version, self.parcel = tensor, tensor._version, parcel
        parcel.members.add(self)

    def check_version(self) -> None:
        """Autograd leaves this check out for a tensor that has hooks."""
        if self.tensor._version != self.version:
            raise RuntimeError(
                "one of the variables needed for gradient computation has been modified by an "
                f"inplace operation: [{self.tensor.type()} {list(self.tensor.shape)}] is at "
                f"version {self.tensor._version}; expected version {self.version} instead."
            )


def as_bytes(storage: Any) -> Tensor:
    return torch.empty(0, dtype=torch.uint8, device=storage.device).set_(storage)


class Parcel:
    def __init__(self, storage: Any, link: Link) -> None:
        self.state = State.HOME
        self.storage, self.size, self.link = storage, int(storage.nbytes()), link
        self.index = storage.device.index  # Of its card.
        self.members: weakref.WeakSet[Saved] = weakref.WeakSet()
        self.space: Space | None = None
        self.copied: Any = None  # The event that follows its latest copy.
        # Its place in the order of saving, which the card sets.
        self.number = 0
        self.end = 0  # The bytes saved up to and including it.
        self.tries = 0

    def __del__(self) -> None:
        if self.state is State.AWAY:
            self.link.away -= self.size

    def holders(self) -> tuple[int, int]:
        """Other than its members. A storage has one Python object, which counts as one in C++."""
        in_cpp = torch._C._storage_Use_Count(self.storage._cdata)
        return in_cpp - len(self.members), sys.getrefcount(self.storage)

    def is_alone(self) -> bool:
        """Whether only its members can reach the storage, so that nothing can write it any more.

        A member holds the job's own tensor, which keeps up with an assignment to its `data`. That
        is exchanged for an alias, unless it turns out that something else holds it too.
        """
        members = list(self.members)
        originals = [weakref.ref(each.tensor) for each in members]
        for each in members:
            each.tensor = each.tensor.detach()
        alone = True
        for each, original in zip(members, originals):
            if (held := original()) is not None:
                each.tensor, alone = held, False
        return (
            alone
            and all(each.tensor.untyped_storage() is self.storage for each in members)
            and self.storage.nbytes() == self.size
            and self.holders() == holders_when_alone()
        )

    def send(self) -> None:
        assert self.state is State.HOME and self.space
        self.space.memory.copy_(as_bytes(self.storage), non_blocking=True)
        self.copied, self.state = self.link.outward.record_event(), State.LEAVING

    def vacate(self) -> None:
        """PyTorch gives the memory only to later work on `main`, so the host need not wait."""
        assert self.state is State.LEAVING
        self.link.main.wait_event(self.copied)
        self.storage.resize_(0)
        self.state = State.AWAY
        self.link.away += self.size

    def fetch(self) -> None:
        assert self.state is State.AWAY and self.space
        as_bytes(self.storage).copy_(self.space.memory, non_blocking=True)
        self.copied, self.state = self.link.inward.record_event(), State.ARRIVING
        self.link.away -= self.size

    def settle(self) -> None:
        """Ends a copy in either direction. Later work on `main` may use the storage."""
        if self.state in (State.LEAVING, State.ARRIVING):
            self.link.main.wait_event(self.copied)
            self.space, self.state = None, State.HOME

    def rescue(self) -> None:
        """After a failure: its members are used where their bytes are, in RAM if need be."""
        torch.cuda.synchronize(self.index)
        if self.state is State.AWAY:
            assert self.space
            memory = self.space.memory
            self.space.block.retire()
            for each in self.members:
                old = each.tensor
                start = memory.storage_offset() // old.element_size() + old.storage_offset()
                layout = start, old.shape, old.stride()
                old.data = old.new_empty(0).set_(memory.untyped_storage(), *layout)
            self.link.away -= self.size
        self.space, self.state = None, State.HOME


@functools.lru_cache(maxsize=None)
def holders_when_alone() -> tuple[int, int]:
    """The counts differ between releases of PyTorch and of Python, so a sample is measured."""
    link: Any = None
    tensor = torch.empty(1, device="cpu")
    saved = Saved(tensor, Parcel(tensor.untyped_storage(), link))
    return saved.parcel.holders()
