"""Gives real results to the operators on small whole-number tensors, such as lengths and tokens.

A program that slices or asserts by such results cannot run on kernels that compute nothing, and
simexec, which computes everything, would take hours over a full-size model.
"""

import torch
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode

LARGEST = 1 << 16  # Elements.
RESHAPING = (torch.ops.aten.set_, torch.ops.aten.resize_)  # These have no values to compute.


def is_small(tensor):
    """Fractions count only in short lists, as when a length is divided and rounded."""
    return tensor.numel() <= (64 if tensor.is_floating_point() else LARGEST)


def on_card(value):
    return isinstance(value, torch.Tensor) and value.is_cuda


def storage(tensor):
    return tensor.untyped_storage().data_ptr()


def span(tensor):
    """All the elements from a tensor's first to its last: unlike the tensor, one plain copy."""
    length = 1 + sum((size - 1) * step for size, step in zip(tensor.shape, tensor.stride()))
    return tensor.as_strided([length if tensor.numel() else 0], [1])


def download(value):
    if isinstance(value, torch.device):
        return torch.device("cpu")
    if not on_card(value):
        return value
    return span(value).cpu().as_strided(value.shape, value.stride())


class SmallResults(TorchDispatchMode):
    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        inputs, shape = pytree.tree_flatten((args, kwargs or {}))
        result = operator(*args, **(kwargs or {}))
        outputs = [value for value in pytree.tree_leaves(result) if isinstance(value, torch.Tensor)]
        tensors = [value for value in inputs if isinstance(value, torch.Tensor)] + outputs
        if not outputs or not all(map(on_card, outputs)) or not all(map(is_small, tensors)):
            return result
        if operator.overloadpacket in RESHAPING:
            return result
        # Some operators, such as `to`, give a view only at times.
        if operator.is_view and storage(outputs[0]) == storage(args[0]):
            return result

        # The card's kernel changed nothing, so its inputs are still as they were.
        args, kwargs = pytree.tree_unflatten([download(value) for value in inputs], shape)
        computed = pytree.tree_leaves(operator(*args, **kwargs))
        for output, right in zip(outputs, computed):
            around = span(output).cpu()
            around.as_strided(output.shape, output.stride()).copy_(right)
            span(output).copy_(around)
        return result
