"""jobs.py FOLDER CASE...: trains once for each case, and prints what came of each as JSON.

The same script runs on a big card alone, and on a small one under overspill.
"""

import contextlib
import copy
import ctypes
import gc
import hashlib
import itertools
import json
import operator
import os
import sys
from unittest import mock

import torch
from torch import nn
from torch.optim import Adam, AdamW

MIB = 1 << 20
FOLDER = sys.argv[1]
LAYER = sys.modules.get("overspill_layer")
reasons = []
if LAYER:
    note = LAYER.library.note_stood_aside
    LAYER.library.note_stood_aside = lambda reason: (reasons.append(reason), note(reason))


class Model(nn.Module):
    """16 MiB. The table is cut into slices, with an odd end, and the biases never leave VRAM."""

    def __init__(self):
        super().__init__()
        self.table = nn.Embedding(28001, 127)
        self.layers = nn.Sequential(nn.Linear(127, 1152), nn.GELU(), nn.Linear(1152, 128))
        self.filter = nn.Conv2d(128, 192, 3)

    def forward(self, number):
        # Rows from all over the table, so that each slice has gradients.
        words = (torch.arange(16) * 1750 + number % 2).to(self.table.weight.device)
        image = self.layers(self.table(words)).T.reshape(1, 128, 4, 4)
        return self.filter(image).float().square().mean()


def build(kind=AdamW, **options):
    torch.manual_seed(0)
    model = Model().cuda()
    return model, kind(model.parameters(), **options)


def train(model, optimizer, steps=3):
    for number in range(steps):
        model(number).backward()
        optimizer.step()
        optimizer.zero_grad()
    return model, optimizer


def figure(name):
    if not LAYER:
        return 0
    text = ctypes.create_string_buffer(4096)
    ctypes.CDLL(None).overspill_stats(text, ctypes.c_size_t(len(text)))
    return json.loads(text.value)[name]


def in_ram(optimizer):
    """Bytes of its state that are not PyTorch's allocations."""
    moments = [each for state in optimizer.state.values() for each in state.values()]
    assert all(each.is_cuda for each in moments if each.numel() > 1)
    far = [each for each in moments if LAYER and LAYER.placed.is_in_ram(each)]
    return sum(each.numel() * each.element_size() for each in far)


def first_step():
    model, optimizer = build()
    model(0).backward()
    spilled_before = figure("spilled_bytes")
    optimizer.step()
    return model, optimizer, {"spilled_before": spilled_before}


def foreach():
    return train(*build())


def fused():
    return train(*build(fused=True))


def plain():
    return train(*build(Adam, foreach=False, weight_decay=0.1))


def amsgrad():
    return train(*build(Adam, amsgrad=True, maximize=True))


def layouts():
    model, _ = build()
    model.to(torch.bfloat16, memory_format=torch.channels_last)
    model.table.float().register_forward_hook(lambda _, __, output: output.bfloat16())
    return train(model, AdamW(model.parameters()))


def scaled(**options):
    model, optimizer = build(**options)
    scaler = torch.amp.GradScaler(init_scale=64)
    for number in range(4):
        with torch.autocast("cuda"):
            loss = model(number)
        scaler.scale(loss * (torch.inf if number == 2 else 1)).backward()
        scaler.step(optimizer)
        scaler.update()
        optimizer.zero_grad()
    assert scaler.get_scale() == 32
    assert all(state["step"] == 3 for state in optimizer.state.values())
    return model, optimizer


def scaled_fused():
    return scaled(fused=True)


def whole_loop():
    """Groups, a scheduler, hooks, a closure, accumulation, clipping and a late parameter."""
    model, _ = build()
    groups = [{"params": model.table.parameters(), "lr": 0.01, "weight_decay": 0}]
    optimizer = AdamW([*groups, {"params": model.layers.parameters(), "betas": (0.8, 0.9)}])
    scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 1, 0.5)
    calls = []
    optimizer.register_step_pre_hook(lambda *_: calls.append("before"))
    optimizer.register_step_post_hook(lambda *_: calls.append("after"))

    def closure():
        calls.append("closure")
        model.zero_grad(set_to_none=False)
        for part in range(2):
            (loss := model(part)).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 0.01)
        return loss

    for _ in range(2):
        calls.append(optimizer.step(closure).item())
        scheduler.step()
    optimizer.add_param_group({"params": model.filter.parameters()})
    calls.append(optimizer.step(closure=closure).item())
    return model, optimizer, {"same": calls}


def two_optimizers():
    model, _ = build()
    first, second = AdamW(model.layers.parameters()), Adam(model.table.parameters())
    for number in range(3):
        model(number).backward()
        first.step()
        second.step()
        model.zero_grad()
    return model, second


def side_stream():
    with torch.cuda.stream(torch.cuda.Stream()):
        trained = train(*build())
    torch.cuda.synchronize()
    return trained


def ddp():
    store = torch.distributed.HashStore()
    torch.distributed.init_process_group("nccl", store=store, rank=0, world_size=1)
    model, optimizer = build()
    train(nn.parallel.DistributedDataParallel(model, gradient_as_bucket_view=True), optimizer)
    torch.distributed.destroy_process_group()
    return model, optimizer


def accelerate():
    from accelerate import Accelerator

    accelerator = Accelerator(gradient_accumulation_steps=2)
    model, optimizer = accelerator.prepare(*build())
    for number in range(4):
        with accelerator.accumulate(model):
            accelerator.backward(model(number))
            optimizer.step()
            optimizer.zero_grad()
    return model, optimizer.optimizer


def resumed():
    """Whichever run is first saves a checkpoint. Both go on from it, and from their own."""
    model, optimizer = train(*build(), steps=2)
    path = os.path.join(FOLDER, "checkpoint.pt")
    if not os.path.exists(path):
        torch.save([model.state_dict(), optimizer.state_dict()], path)
    own = digest(model, copy.deepcopy(optimizer))
    weights, state = torch.load(path, map_location="cpu")
    model.load_state_dict(weights)
    optimizer.load_state_dict(state)
    assert digest(model, optimizer) == own
    return train(model, optimizer, steps=4)


def moves():
    """The job fits, then does not, then does again. One moment has a view all along."""
    model, optimizer = train(*build(), steps=1)
    held = optimizer.state_dict()["state"]
    view = optimizer.state[model.table.weight]["exp_avg"].view(-1)
    history = [in_ram(optimizer)]
    ballast = torch.zeros(160 * MIB, dtype=torch.uint8, device="cuda")
    for number in range(12):
        if number < 4:
            ballast[: 80 * MIB].copy_(ballast[80 * MIB :])
        elif number == 4:
            del ballast
            torch.cuda.empty_cache()
        history.append(in_ram(train(model, optimizer, steps=1)[1]))
    assert view.data_ptr() == optimizer.state[model.table.weight]["exp_avg"].data_ptr()
    assert held[1]["exp_avg"] is optimizer.state[model.layers[0].weight]["exp_avg"]
    return model, optimizer, {"history": history, "spilled_after": figure("spilled_bytes")}


def failing(owner, name, nth):
    """The nth call of one of the layer's functions does its work, and then raises."""
    if not LAYER:
        return train(*build(), steps=2)
    target = operator.attrgetter(owner)(LAYER.optimizer)
    real, calls = getattr(target, name), itertools.count(1)

    def broken(*arguments):
        result = real(*arguments)
        if next(calls) == nth:
            raise ValueError("broken on purpose")
        return result

    with mock.patch.object(target, name, broken):
        return train(*build(), steps=2)


def failed_creation():
    return failing("homes", "in_ram_like", 1)


def failed_fetch():
    return failing("pipeline.Pipeline", "fetch", 4)


def failed_return():
    return failing("pipeline.Pipeline", "send_back", 3)


def subclass():
    return train(*build(type("Mine\x1b", (AdamW,), {})), steps=1)


def future_version():
    with mock.patch.object(torch, "__version__", "3.0.0"):
        return train(*build(), steps=1)


def aliased():
    model, _ = build()
    twin = nn.Parameter(model.table.weight.detach()[:4000])
    twin.grad = torch.ones_like(twin)
    return train(model, AdamW([*model.parameters(), twin], foreach=False), steps=1)


def captured():
    model, optimizer = train(*build(capturable=True), steps=1)
    model(0).backward()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        optimizer.step()
    graph.replay()
    return model, optimizer


def sparse():
    model, optimizer = build()
    model.table.weight.grad = torch.zeros(model.table.weight.shape).to_sparse().cuda()
    with contextlib.suppress(RuntimeError):
        optimizer.step()
        raise AssertionError("PyTorch's own error was lost")
    return model, optimizer


def compiled():
    model, optimizer = train(*build(), steps=1)
    model(0).backward()
    torch.compile(lambda: optimizer.step(), backend="eager")()
    return model, optimizer


def digest(model, optimizer):
    found = hashlib.sha256()
    states = optimizer.state_dict()["state"]
    moments = [states[key][name] for key in sorted(states) for name in sorted(states[key])]
    for tensor in [*model.parameters(), *moments]:
        found.update(tensor.detach().cpu().flatten().view(torch.uint8).numpy())
    return found.hexdigest()


def run(case):
    reasons.clear()
    before = figure("streamed_bytes")
    model, optimizer, *more = globals()[case]()
    return {
        "bits": digest(model, optimizer),
        "streamed": figure("streamed_bytes") - before,
        "in_ram": in_ram(optimizer),
        "reason": reasons[0] if reasons else None,
        **(more[0] if more else {}),
    }


results = {}
for case in sys.argv[2:]:
    results[case] = run(case)
    gc.collect()
    torch.cuda.empty_cache()
print(json.dumps(results))
