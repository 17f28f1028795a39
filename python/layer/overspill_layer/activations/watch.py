"""Follows the job's forward and backward passes, and stands aside whenever it is unsure.

Until the job has spilled, all that runs is one check before each backward pass. From the end of
that pass on, a hook also runs after every module.
"""

from __future__ import annotations

import contextlib
import functools
import os
import sys
import threading
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .. import library
from ..optimizer.checks import NEWEST
from .card import Card
from .graph import Walker
from .parcel import Parcel, Saved

OLDEST = (2, 10)  # The first release checked that shows a saved tensor without unpacking it.
LAYER = __name__.partition(".")[0]


def has_compiled() -> bool:
    return bool(getattr(sys.modules.get("torch._dynamo.convert_frame"), "FRAME_COUNTER", 0))


class Watch:
    def __init__(self) -> None:
        self.lock = threading.RLock()  # For all of this package. Autograd has a thread per card.
        self.cards: dict[int, Card] = {}
        self.walker = Walker()
        self.hook: Any = None
        self.passes = 0  # The backward passes that are running. Checkpointing nests them.
        self.reason = ""  # Why it stands aside. What has left by then still returns.
        self.has_left = False

    def stand_aside(self, reason: str) -> None:
        self.reason = self.reason or reason

    def attempt(self, action: Callable[..., None], *arguments: Any) -> bool:
        """Our operators are kept from the job's modes, which may count or replace them."""
        try:
            with self.lock, torch._C._DisableTorchDispatch(), torch._C.DisableTorchFunction():
                action(*arguments)
        except Exception as error:
            self.stand_aside(f"overspill's layer failed with {error!r}")
            # A copy may be under way that no event follows.
            for index in self.cards:
                with contextlib.suppress(Exception):
                    torch.cuda.synchronize(index)
            return False
        return True

    def may_act(self, card: Card) -> bool:
        if torch._C._cuda_getCurrentRawStream(card.index) != card.link.main.cuda_stream:
            self.stand_aside("the job has streams of its own")
        return not self.reason

    def after_module(self, module: Any, inputs: Any, output: Any) -> None:
        if torch.compiler.is_compiling() or has_compiled():
            return
        if torch.is_grad_enabled() and not self.reason and not self.passes:
            self.attempt(self.adopt, output)

    def adopt(self, output: Any) -> None:
        if self.passes or torch._C._get_tracing_state():
            return
        if torch._C._are_functorch_transforms_active():
            return
        busy = set()
        for slot in self.walker.new_slots(output):
            if card := self.cards.get(slot.data.device.index):
                # Autograd keeps the first hook too, so only the second may outlive this call.
                handed = [card.adopt(slot.data)]
                slot.register_hooks(lambda _, handed=handed: handed.pop(), self.unpack)
                busy.add(card)
        for card in busy:
            if self.may_act(card):
                card.look()

    def unpack(self, saved: Saved) -> Tensor:
        with self.lock:
            if not self.attempt(self.deliver, saved.parcel):
                with torch._C._DisableTorchDispatch(), torch._C.DisableTorchFunction():
                    saved.parcel.rescue()
            saved.check_version()
            return saved.tensor

    def deliver(self, parcel: Parcel) -> None:
        card, travelled = self.cards[parcel.index], parcel.space is not None
        card.deliver(parcel)
        if self.may_act(card):
            if self.passes:
                card.look_ahead(parcel)
        elif travelled:
            torch.cuda.current_stream(card.index).wait_stream(card.link.main)

    def after_fork(self) -> None:
        """A child, such as a data loader's, may not call CUDA."""
        self.lock, self.reason, self.has_left = threading.RLock(), "the job forked", True

    def is_following(self) -> bool:
        return not self.has_left and bool(self.cards or library.has_spilled())

    def begin_backward(self) -> None:
        if not OLDEST <= tuple(map(int, torch.__version__.split(".")[:2])) <= NEWEST:
            self.stand_aside(f"overspill has not checked them with PyTorch {torch.__version__}")
        if has_compiled():
            self.stand_aside("the job uses torch.compile")
        for index in range(torch.cuda.device_count()):
            if self.reason or not torch._C._cuda_hasPrimaryContext(index):
                continue
            with torch.cuda.device(index):
                if torch.cuda.is_current_stream_capturing():
                    self.stand_aside("the job has streams of its own")
                elif index in self.cards:
                    self.cards[index].begin_backward()
                elif (room := library.room()) and torch.cuda.memory_reserved() > room.capacity:
                    self.cards[index] = Card(index, room.capacity)
                    self.cards[index].begin_backward()

    def end_backward(self) -> None:
        self.walker.seen.clear()
        for card in self.cards.values():
            with torch.cuda.device(card.index):
                if self.may_act(card) and (room := library.room()):
                    card.close_period(room)
        if self.reason:
            self.leave()
        elif self.cards and not self.hook:
            self.hook = torch.nn.modules.module.register_module_forward_hook(self.after_module)

    def leave(self) -> None:
        if self.hook:
            self.hook.remove()
            self.hook = None
        if torch.cuda.is_current_stream_capturing():
            return
        self.has_left = True
        if os.environ.get("OVERSPILL_QUIET", "").strip().lower() not in ("1", "true", "yes", "on"):
            print(f"overspill: saved activations will not travel: {self.reason}", file=sys.stderr)
        for card in self.cards.values():
            card.give_up()

    def around_backward(self, original: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(original)
        def run_backward(*args: Any, **kwargs: Any) -> Any:
            if torch.compiler.is_compiling() or not self.is_following():
                return original(*args, **kwargs)
            with self.lock:
                if not self.passes:
                    self.attempt(self.begin_backward)
                self.passes += 1
            try:
                return original(*args, **kwargs)
            finally:
                with self.lock:
                    self.passes -= 1
                    if not self.passes:
                        self.attempt(self.end_backward)

        return run_backward

    def around_new_stream(self, original: Callable[..., Any]) -> Any:
        """Work on another stream may rely on autograd to keep a tensor's memory from being reused.
        Not all such work passes through a module, so making the stream is enough."""

        @functools.wraps(original)
        def new_stream(kind: type, *args: Any, **kwargs: Any) -> Any:
            caller = sys._getframe(1).f_globals.get("__name__", "")
            if "stream_id" not in kwargs and not caller.startswith(LAYER):
                self.stand_aside("the job has streams of its own")
            return original(kind, *args, **kwargs)

        return staticmethod(new_stream)


watch = Watch()


def install() -> None:
    autograd, stream = torch.autograd, torch.cuda.Stream
    if hasattr(autograd, "_engine_run_backward") and hasattr(torch, "compiler"):  # From 2.3 on.
        os.register_at_fork(after_in_child=watch.after_fork)
        stream.__new__ = watch.around_new_stream(stream.__new__)
        autograd._engine_run_backward = watch.around_backward(autograd._engine_run_backward)
