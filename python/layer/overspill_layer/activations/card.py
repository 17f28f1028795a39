"""Decides when each parcel of one card travels.

The parcels that were saved first are needed last, so they leave first and return last. Copies start
as early as they can, but a parcel gives up its VRAM only when the job reaches the ceiling. The GPU
therefore waits only when the link has fallen behind.
"""

from __future__ import annotations

import collections
import heapq
import weakref

import torch
from torch import Tensor

from .. import library
from . import cache
from .ceiling import Ceiling
from .parcel import Link, Parcel, Saved, State
from .parking import Parking

LONGEST_PAUSE = 32  # Looks between two tries of a parcel that something else holds.
LOOKS_PER_WINDOW = 8  # A look takes the host as long as several launches.


class Card:
    """The methods that begin and end a pass need this card to be the current one."""

    def __init__(self, index: int, capacity: int) -> None:
        self.index, self.link = index, Link(index)
        self.ceiling, self.parking = Ceiling(capacity), Parking()
        self.cache_is_stale = True
        self.looks = 0
        self.unseen = 0  # The bytes saved or delivered since the last look.
        self.count = self.end = 0  # The parcels, and their bytes, that were ever saved.
        # A parcel must go when its graph goes, so only one that is being copied is held strongly.
        self.at_home: weakref.WeakValueDictionary[int, Parcel] = weakref.WeakValueDictionary()
        self.waiting: collections.deque[weakref.ref[Parcel]] = collections.deque()
        self.paused: dict[int, list[weakref.ref[Parcel]]] = {}  # By the look of their next try.
        self.leaving: collections.deque[Parcel] = collections.deque()
        self.leaving_size = 0
        self.away: weakref.WeakValueDictionary[int, Parcel] = weakref.WeakValueDictionary()
        self.return_order: list[int] = []  # A heap of their numbers, negated.
        self.arriving: set[Parcel] = set()
        # The demand when each parcel of a period was wanted, in this period and in the last.
        self.first_number = 0
        self.demands: list[int] = []
        self.earlier_demands: list[int] = []

    def allocated(self) -> int:
        allocated = cache.allocated(self.index)
        self.ceiling.note_demand(allocated + self.link.away)
        return allocated

    def adopt(self, tensor: Tensor) -> Saved:
        storage = tensor.untyped_storage()
        parcel = self.at_home.get(storage._cdata)
        if parcel is None:
            parcel = self.at_home[storage._cdata] = Parcel(storage, self.link)
            self.waiting.append(weakref.ref(parcel))
            self.end += parcel.size
            self.unseen += parcel.size
        # The backward pass first wants it where it was last saved.
        parcel.number, parcel.end = self.count, self.end
        self.count += 1
        return Saved(tensor, parcel)

    def is_time_to_look(self) -> bool:
        if self.unseen * LOOKS_PER_WINDOW < self.ceiling.window:
            return False
        self.unseen = 0
        return True

    def look(self) -> None:
        """In the forward pass, after new tensors were adopted."""
        if not self.cache_is_stale and not self.is_time_to_look():
            return
        with torch.cuda.device(self.index):
            if self.cache_is_stale:
                self.cache_is_stale = False
                cache.renew(self.ceiling.cache_size)
            allocated = self.allocated()
            self.send(self.ceiling.excess(allocated + self.link.away))
            while self.leaving and allocated > self.ceiling.height:
                if self.end - self.leaving[0].end < self.ceiling.window:
                    break
                allocated -= self.vacate()
            self.ceiling.binding = allocated <= self.ceiling.height + self.ceiling.window

    def send(self, excess: int) -> None:
        """Starts copies until so many bytes are leaving or away."""
        self.looks += 1
        self.waiting.extendleft(reversed(self.paused.pop(self.looks, [])))
        parcels = []
        while self.waiting and self.leaving_size + self.link.away < excess:
            parcel = self.waiting.popleft()()
            if parcel and self.book(parcel):
                parcels.append(parcel)
        if parcels:
            self.link.send(parcels)

    def book(self, parcel: Parcel) -> bool:
        """Finds it a space in RAM, if it may leave."""
        if self.at_home.get(parcel.storage._cdata) is not parcel:
            return False
        if not parcel.is_alone():
            pause = min(1 << parcel.tries, LONGEST_PAUSE)
            self.paused.setdefault(self.looks + pause, []).append(weakref.ref(parcel))
            parcel.tries += pause < LONGEST_PAUSE
            return False
        parcel.space = self.parking.take(parcel.size)
        if parcel.space:
            del self.at_home[parcel.storage._cdata]
            self.leaving.append(parcel)
            self.leaving_size += parcel.size
        return bool(parcel.space)

    def vacate(self) -> int:
        """Frees the VRAM of the parcel that left first, and returns its size."""
        parcel = self.leaving[0]
        parcel.vacate()
        self.leaving.popleft()
        self.leaving_size -= parcel.size
        self.away[parcel.number] = parcel
        heapq.heappush(self.return_order, -parcel.number)
        return parcel.size

    def fetch(self, parcels: list[Parcel]) -> None:
        self.arriving.update(parcels)
        for parcel in parcels:
            self.away.pop(parcel.number, None)
        with torch.cuda.device(self.index):
            self.link.fetch(parcels)
            library.note_prefetched(sum(parcel.size for parcel in parcels))

    def deliver(self, parcel: Parcel) -> None:
        """Autograd wants it now. From here on anything may hold it, so it never leaves again."""
        if parcel.state is State.AWAY:
            self.fetch([parcel])
        elif parcel.state is State.LEAVING:
            self.leaving.remove(parcel)
            self.leaving_size -= parcel.size
        parcel.settle()
        self.arriving.discard(parcel)
        self.at_home.pop(parcel.storage._cdata, None)
        self.unseen += parcel.size

    def look_ahead(self, now: Parcel) -> None:
        """In the backward pass, after a delivery. Gradients may take more than parcels give up."""
        if not self.is_time_to_look():
            return
        allocated = self.allocated()
        here = now.number - self.first_number
        if here >= 0:
            self.demands[: here + 1] = [allocated + self.link.away] * (here + 1)
        while self.leaving and allocated > self.ceiling.height:
            if self.is_near(self.leaving[0], now):
                break
            allocated -= self.vacate()
        parcels = []
        while self.return_order:
            if parcel := self.away.get(-self.return_order[0]):
                allocated += parcel.size
                fits = allocated + self.growth(parcel, here) <= self.ceiling.height
                if not fits and not self.is_near(parcel, now):
                    break
                parcels.append(parcel)
            heapq.heappop(self.return_order)
        if parcels:
            self.fetch(parcels)

    def is_near(self, parcel: Parcel, now: Parcel) -> bool:
        return now.end - now.size - parcel.end < self.ceiling.window

    def growth(self, parcel: Parcel, here: int) -> int:
        """How far demand rose in the last period, between here and the use of that parcel."""
        if not 0 <= here < len(self.earlier_demands):
            return 0
        there = min(max(parcel.number - self.first_number, 0), here)
        return max(self.earlier_demands[there : here + 1]) - self.earlier_demands[here]

    def begin_backward(self) -> None:
        """Demand is usually at its peak here."""
        self.allocated()

    def settle_copies(self) -> None:
        """For parcels that autograd did not ask for, which would otherwise be held for ever."""
        for parcel in (*self.arriving, *self.leaving):
            parcel.settle()
        self.arriving.clear()
        self.leaving.clear()
        self.leaving_size = 0

    def give_up(self) -> None:
        """Each block of RAM then goes back with the last parcel in it."""
        self.settle_copies()
        self.parking.blocks.clear()

    def close_period(self, room: library.Room) -> None:
        self.settle_copies()
        self.waiting = collections.deque(each for each in self.waiting if each())
        self.return_order = sorted(-number for number in self.away)
        self.first_number, self.earlier_demands, self.demands = self.count, self.demands, []
        self.parking.close_period(room.ram)
        # A cache that is still to be renewed says nothing about the ceiling.
        reserved = self.ceiling.cache_size if self.cache_is_stale else cache.reserved()
        self.cache_is_stale |= self.ceiling.close_period(room.capacity, reserved)
