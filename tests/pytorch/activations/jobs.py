"""Runs the named cases in turn. Prints a line of JSON for each: a digest of its gradients, the
bytes that were fetched back for it, and why the layer stood aside."""

import contextlib
import ctypes
import hashlib
import json
import sys
import threading
import weakref
from unittest import mock

import torch
from torch import nn
from torch.utils._python_dispatch import _disable_current_modes, _get_current_dispatch_mode
from torch.utils.checkpoint import checkpoint

ROWS, WIDTH, DEPTH = 16384, 4, 14  # Activations of 256 KiB, the least that travels.
LAYER = "overspill_layer.activations"
CASES = {}


def case(function):
    CASES[function.__name__] = function
    return function


class Block(nn.Module):
    """It saves inputs, outputs, views with an offset, and one storage several times."""

    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(WIDTH, 2 * WIDTH)

    def forward(self, x):
        value, gate = self.linear(x).chunk(2, dim=1)
        return x + (value * gate).tanh()


class Apply(nn.Module):
    def forward(self, function, x):
        return function(x)


torch.manual_seed(0)
model = nn.Sequential(*(Block() for _ in range(DEPTH))).cuda()
batch = torch.randn(ROWS, WIDTH).cuda()
apply = Apply()


def loss_with(function):
    """What `function` saves is early in the pass, so it is among the first to leave."""
    return model[1:](apply(function, model[0](batch))).square().mean()


def counted(name):
    library = ctypes.CDLL(None)
    if not hasattr(library, "overspill_stats"):
        return 0
    text = ctypes.create_string_buffer(1 << 16)
    library.overspill_stats(text, ctypes.c_size_t(len(text)))
    return json.loads(text.value)[name]


def broken(name, after):
    """A method of the layer's Parcel that fails once it has worked so many times."""
    if LAYER not in sys.modules:
        return contextlib.nullcontext()
    kind, calls = sys.modules[f"{LAYER}.parcel"].Parcel, iter(range(after))
    original = getattr(kind, name)

    def method(*arguments):
        if next(calls, None) is None:
            raise RuntimeError("broken on purpose")
        return original(*arguments)

    return mock.patch.object(kind, name, method)


@case
def plain():
    model(batch).square().mean().backward()


CASES["first"] = plain


@case
def fast_link():
    """The simulator runs work only once something waits for it. Here copies run as early as they
    may, which shows whether they wait for the job's own work."""

    def at_once(original, stream):
        return lambda link, parcels: (original(link, parcels), getattr(link, stream).synchronize())

    if LAYER not in sys.modules:
        return plain()
    kind = sys.modules[f"{LAYER}.parcel"].Link
    hasty = {"send": at_once(kind.send, "outward"), "fetch": at_once(kind.fetch, "inward")}
    with mock.patch.multiple(kind, **hasty):
        return plain()


@case
def retained():
    loss = model(batch).square().mean()
    loss.backward(retain_graph=True)
    loss.backward()


@case
def double_backward():
    loss = model(batch).square().mean()
    (gradient,) = torch.autograd.grad(loss, model[-2].linear.weight, create_graph=True)
    (loss + gradient.square().sum()).backward()


@case
def checkpointed():
    x = model[0](batch)
    for block, reentrant in zip(model[1:5], (True, False, True, False)):
        x = checkpoint(block, x, use_reentrant=reentrant)
    model[5:](x).square().mean().backward()


@case
def own_hooks():
    calls = []

    def rounded(x):
        hooks = lambda t: calls.append("pack") or t.half(), lambda t: calls.append(0) or t.float()
        with torch.autograd.graph.saved_tensors_hooks(*hooks):
            return model[0](x)

    loss_with(rounded).backward()
    return calls


@case
def own_function():
    class Tagged(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            x.tag = 3
            context.save_for_backward(x)
            return x * 3

        @staticmethod
        def backward(context, gradient):
            return gradient * context.saved_tensors[0].tag

    loss_with(Tagged.apply).backward()


@case
def written_later():
    """Each holder writes a saved tensor late in the pass, in a way that autograd cannot see."""
    held = []

    def hold(x):
        first, second, third = x + 1, x + 2, x + 3
        held.extend([first.data[1:], second.untyped_storage(), third])
        return first.sin() + second.sin() + third.sin()

    loss = loss_with(hold)
    view, storage, tensor = held
    sizes = [view.untyped_storage().nbytes(), storage.nbytes(), tensor.untyped_storage().nbytes()]
    view.mul_(2)
    batch.new_empty(0).set_(storage).mul_(2)
    tensor.data = tensor.data * 2
    loss.backward()
    return sizes


@case
def changed_in_place():
    """Before the layer has seen the saved tensor, and after."""
    errors = []
    for seen in (False, True):
        x = model[0](batch)
        y = apply(torch.sin, x) if seen else x.sin()
        x.detach().add_(1)
        del x
        try:
            model[1:](y).sum().backward()
        except RuntimeError as error:
            errors.append(str(error).partition(":")[0])
    return errors


@case
def read_early():
    """The job reads a saved tensor through the graph, and then drops the graph."""
    nodes = []
    loss = loss_with(lambda x: nodes.append((y := (x + 1).sin()).grad_fn) or y)
    saved = nodes.pop()._saved_self
    total, storage = saved.sum().item(), weakref.ref(saved.untyped_storage())
    del loss, saved
    return total, storage() is None


@case
def functional():
    scale = torch.func.grad(lambda x: model[0](x).sum())(batch).detach()
    loss_with(lambda x: x * scale).backward()


@case
def threads():
    """One thread's graph waits in RAM while another thread takes a whole step."""
    mode, loss = _get_current_dispatch_mode(), model(batch * 2).square().mean()

    def work():
        with mode or contextlib.nullcontext():
            plain()

    thread = threading.Thread(target=work)
    thread.start()
    thread.join()
    loss.backward()


@case
def with_optimizer():
    """Its state is streamed, since the card has no room for it."""
    scale = nn.Parameter(torch.ones(8, ROWS, WIDTH).cuda())
    optimizer = torch.optim.AdamW([scale], lr=0.1)
    for _ in range(2):
        optimizer.zero_grad()
        loss_with(lambda x: x * scale.mean(dim=0)).backward()
        optimizer.step()
    return scale.square().sum().item()


@case
def failed_send():
    with broken("send", after=8):
        plain()


@case
def failed_fetch():
    with broken("fetch", after=3):
        plain()


@case
def side_stream():
    """The stream is made while tensors are away, and the backward pass is started from it."""
    loss, side = model(batch).square().mean(), torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        loss.backward()
    torch.cuda.synchronize()


@case
def captured():
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        model[:2](batch).square().mean().backward()
    graph.replay()


@case
def compiled():
    """Nothing is compiled under simexec's mode. So this has no results, and must come last."""
    with _disable_current_modes():
        loss_with(torch.compile(model[0], backend="eager", fullgraph=True)).backward()
    model.zero_grad()


def run(name):
    watch = getattr(sys.modules.get(f"{LAYER}.watch"), "watch", None)
    if watch and watch.reason:  # It would stand aside for good. A backward pass starts it again.
        watch.reason, watch.has_left = "", False
        model[0](batch[:1]).sum().backward()
    model.zero_grad()
    before = counted("prefetched_bytes")
    result = CASES[name]()
    gradients = [each.grad.cpu().flatten() for each in model.parameters() if each.grad is not None]
    values = torch.cat([torch.zeros(1), *gradients])
    assert values.isfinite().all()
    return {
        "same": [hashlib.sha256(values.numpy().tobytes()).hexdigest(), result],
        "fetched": counted("prefetched_bytes") - before,
        "reason": watch and watch.reason,
    }


for each in sys.argv[1:]:
    print(json.dumps({each: run(each)}), flush=True)
