"""Finds the tensors that autograd has saved, by walking back from a module's outputs.

Hooks for all saved tensors would be simpler, but the job could tell: torch.func refuses to run
under them, and a custom Function would get its tensors back without their attributes. So only
the tensors that may travel get hooks, after they were saved.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

SMALLEST = 256 << 10  # Copying a smaller tensor takes less time than asking for the copy.
MOST_SEEN = 1 << 18  # For a job that builds graphs and never runs them.

Slot = Any  # Autograd's SavedTensor, which is valid while its node lives.


@functools.lru_cache(maxsize=None)
def saved_names(kind: type) -> tuple[str, ...]:
    return tuple(name for name in dir(kind) if name.startswith("_raw_saved_"))


def may_travel(tensor: Any) -> bool:
    """Whether it is a large, plain activation. A slot that has hooks already gives None."""
    if type(tensor) is not Tensor or not tensor.is_cuda or tensor.layout != torch.strided:
        return False
    if tensor.is_nested or tensor.is_quantized or tensor.is_conj() or tensor.is_neg():
        return False
    if tensor.nbytes < SMALLEST or isinstance(tensor._base, torch.nn.Parameter):
        return False
    if (tensor.is_leaf and tensor.requires_grad) or not torch._C._has_storage(tensor):
        return False
    if torch._C._functorch.is_functorch_wrapped_tensor(tensor):
        return False
    storage = tensor.untyped_storage()
    return bool(storage.resizable() and storage.nbytes() >= SMALLEST)


def slots_of(node: Any) -> list[Slot]:
    """Those whose tensors may travel. Reading a saved tensor has autograd check its version."""
    if isinstance(node, torch.autograd.function.BackwardCFunction):
        # Of custom Functions, only reentrant checkpointing is known to want no more than values.
        if type(node).__name__ != "CheckpointFunctionBackward":
            return []
        if not node._forward_cls.__module__.startswith("torch."):
            return []
        slots = node._raw_saved_tensors
        if any(each.data is None for each in slots) or not node.saved_tensors:
            return []
        return [each for each in slots if may_travel(each.data)]
    kind: type = type(node)
    found = []
    for name in saved_names(kind):
        slot = getattr(node, name)
        if isinstance(slot, torch._C._autograd.SavedTensor) and may_travel(slot.data):
            getattr(node, name[len("_raw") :])
            found.append(slot)
    return found


class Walker:
    def __init__(self) -> None:
        self.seen: set[int] = set()  # Threads number their nodes alike, so some may be missed.

    def new_nodes(self, output: Any) -> list[Any]:
        """In the order in which they were made."""
        if len(self.seen) > MOST_SEEN:
            self.seen.clear()
        outputs = output if type(output) in (tuple, list) else [output]
        stack = [each.grad_fn for each in outputs if type(each) is Tensor]
        found = {}
        while stack:
            node = stack.pop()
            if node is not None and (number := node._sequence_nr()) not in self.seen:
                self.seen.add(number)
                found[number] = node
                stack += [each for each, _ in node.next_functions]
        return [found[number] for number in sorted(found)]

    def new_slots(self, output: Any) -> Iterator[Slot]:
        for node in self.new_nodes(output):
            try:
                slots = slots_of(node)
            except RuntimeError:
                continue  # Freed or changed in place: autograd will say so, if that matters.
            yield from slots
