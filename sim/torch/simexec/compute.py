"""Gives one operator its results.

The operator itself runs as usual, so overspill sees its allocations and launches. One simulated
kernel goes before it, reads the inputs and runs the CPU version. Another goes after it, and writes
the results. Both are queued, ordered and captured like any other work.
"""

from __future__ import annotations

import zlib
from collections.abc import Callable
from typing import Any

import torch
from torch.utils._pytree import tree_flatten, tree_map

from simexec import card, on_cpu

HALVES = (torch.float16, torch.bfloat16)


def leaves(values: Any) -> list[Any]:
    return list(tree_flatten(values)[0])


def on_card(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and value.is_cuda


def by_name(operator: Any, args: Any, kwargs: Any) -> dict[str, Any]:
    return {
        each.name: args[at] if at < len(args) else kwargs.get(each.name, each.default_value)
        for at, each in enumerate(operator._schema.arguments)
    }


def written(operator: Any, args: Any, kwargs: Any) -> list[Any]:
    """The arguments that it changes in place."""
    given = by_name(operator, args, kwargs)
    names = [a.name for a in operator._schema.arguments if a.alias_info and a.alias_info.is_write]
    if "batch_norm" in operator.__name__ and given.get("training"):
        names += ["running_mean", "running_var"]  # Their schemas leave this out.
    return [given.get(name) for name in names]


def describe(value: Any) -> Any:
    """What is kept of an argument until the kernel runs."""
    if on_card(value):
        return card.Place(value)
    if isinstance(value, torch.Tensor):
        return value.detach().clone()
    if isinstance(value, torch.device):
        return torch.device("cpu")
    return None if isinstance(value, torch.Generator) else value


def widen(value: Any) -> Any:
    """A GPU computes 16-bit operands in 32 bits, and rounds only the result."""
    if isinstance(value, torch.Tensor) and value.dtype in HALVES:
        return value.float()
    return torch.float32 if isinstance(value, torch.dtype) and value in HALVES else value


def seed_for(operator: Any, arguments: list[Any], index: int) -> int | None:
    """It follows the card's generator, so seeding, saving and restoring that all work."""
    if torch.Tag.nondeterministic_seeded not in operator.tags:
        return None
    with torch.cuda.device(index):
        if torch.cuda.is_current_stream_capturing():
            card.stop(operator, "a graph would replay the same random numbers")
    given = [each for each in arguments if isinstance(each, torch.Generator)]
    generator = given[0] if given else torch.cuda.default_generators[index]
    return zlib.crc32(bytes(generator.get_state().tolist()))


def seeded(seed: int | None, draw: Callable[[], Any]) -> Any:
    if seed is None:
        return draw()
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        return draw()


def compute(operator: Any, args: Any, kwargs: Any, index: int) -> Any:
    name = operator.overloadpacket.__name__
    version = None if operator._schema.is_mutable else on_cpu.VERSIONS.get(name)
    inputs = tree_map(describe, (args, kwargs))
    draws = by_name(operator, args, kwargs).get("dropout_p", 1)
    seed = seed_for(operator, leaves((args, kwargs)), index) if draws else None
    values: list[Any] = []

    def calculate(work: card.Work) -> None:
        read = tree_map(lambda v: v.read(work) if isinstance(v, card.Place) else v, inputs)
        a, k = read if name == "nextafter" else tree_map(widen, read)
        result = seeded(
            seed, lambda: version(by_name(operator, a, k)) if version else operator(*a, **k)
        )
        values[:] = leaves((written(operator, a, k), result))

    def store(work: card.Work) -> None:
        stored = set()  # An operator that works in place also returns what it wrote.
        for place, value in zip(places, values, strict=True):
            if place and place.bytes and value is not None and id(value) not in stored:
                place.write(work, value)
                stored.add(id(value))
        values.clear()

    card.enqueue(operator, index, calculate)
    result = operator(*args, **kwargs)
    outputs = leaves((written(operator, args, kwargs), result))
    places = [card.Place(each) if on_card(each) else None for each in outputs]
    card.enqueue(operator, index, store)

    if name == "_scaled_dot_product_efficient_attention":
        if seed is not None:
            result[2].fill_(seed)  # Outside a capture, its seed is returned on the host.
    elif not version and any(isinstance(v, torch.Tensor) and not v.is_cuda for v in outputs):
        card.stop(operator, "it returns results both on the card and on the host")
    return result
