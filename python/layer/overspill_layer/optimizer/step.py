"""Takes the place of Adam's and AdamW's `step`.

PyTorch wraps `step` in its hooks when the first optimizer is made, and schedulers, GradScaler and
accelerate wrap that. We come before all of them, so they run once for each step, as they always do.
"""

from __future__ import annotations

import collections
import functools
import threading
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .. import library
from ..placed import size_of
from .card import Card
from .checks import Entry, StandAside, check_optimizer, check_tensors
from .homes import SMALLEST
from .pipeline import Pipeline, Update

cards: dict[int, Card] = collections.defaultdict(Card)
lock = threading.RLock()  # A card's slots serve one step at a time.


def stand_aside(error: Exception) -> None:
    if library.has_spilled():
        known = isinstance(error, StandAside)
        library.note_stood_aside(
            str(error) if known else f"overspill's layer failed with {error!r}"
        )


def updater(optimizer: Any, original: Callable[..., Any]) -> Update:
    """PyTorch's own step does the arithmetic, on a double of the optimizer that holds slices."""
    double = object.__new__(type(optimizer))
    vars(double).update(vars(optimizer))

    def update(group: dict[str, Any], states: dict[Tensor, dict[str, Tensor]]) -> None:
        double.param_groups, double.state = [{**group, "params": list(states)}], states
        original(double)

    return update


def prepare(optimizer: Any, update: Update) -> dict[int, Pipeline]:
    """A pipeline for each card, or none if the step is left to PyTorch."""
    entries = [
        Entry(parameter, group)
        for group in optimizer.param_groups
        for parameter in group["params"]
        if parameter.grad is not None
    ]
    by_card = collections.defaultdict(list)
    for entry in entries:
        if entry.parameter.is_cuda:
            by_card[entry.parameter.device.index].append(entry)
    # With only small tensors, as in most LoRAs, planning would take time and gain none.
    if not by_card or all(size_of(entry.parameter) < SMALLEST for entry in entries):
        return {}
    if torch.cuda.is_current_stream_capturing():
        raise StandAside("the step is captured in a graph")
    check_optimizer(optimizer)
    check_tensors(optimizer, entries)

    wanted = False
    for index, own in by_card.items():
        with torch.cuda.device(index):
            wanted |= cards[index].wants(optimizer, own)
    pipelines = {}
    for index, own in by_card.items() if wanted else ():
        with torch.cuda.device(index):
            pipelines[index] = cards[index].prepare(optimizer, own, update)
    return pipelines


def stream(optimizer: Any, original: Callable[..., Any]) -> bool:
    """False if the step is still to be taken. Until a pipeline runs, no value has changed."""
    try:
        update = updater(optimizer, original)
        pipelines = prepare(optimizer, update)
    except Exception as error:
        stand_aside(error)
        return False
    for index, pipeline in pipelines.items():
        with torch.cuda.device(index):
            pipeline.run(update)
            if pipeline.failure:
                stand_aside(pipeline.failure)
            elif pipeline.far_size:
                library.note_streamed(pipeline.far_size, pipeline.vram_traffic())
    return bool(pipelines)


def note_compiled() -> None:
    stand_aside(StandAside("the step is compiled with torch.compile"))


def wrap(original: Callable[..., Any]) -> Callable[..., Any]:
    # torch.compile knows this function, and takes it as true in the code that it traces.
    compiler = getattr(torch, "compiler", None)
    is_compiling = getattr(compiler, "is_compiling", None) or torch._utils.is_compiling

    @functools.wraps(original)
    def step(self: Any, closure: Any = None) -> Any:
        if is_compiling():
            torch._dynamo.disable(note_compiled)()
            return original(self, closure)
        # The first step is looked at even so, since its new state may be what overflows.
        if self.state and not library.has_spilled() and not any(c.engaged for c in cards.values()):
            return original(self, closure)
        loss = None
        if closure is not None:
            with torch.enable_grad():
                loss = closure()
        with lock, torch.no_grad():
            streamed = stream(self, original)
        if not streamed:
            original(self)
        return loss

    return step


def install() -> None:
    for kind in (torch.optim.Adam, torch.optim.AdamW):
        if "step" in vars(kind):  # In newer releases AdamW inherits Adam's.
            kind.step = wrap(kind.step)
