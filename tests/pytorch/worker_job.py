"""A parent that holds 125% of a 2 GiB card spawns a CUDA worker, and shares two tensors with it."""

import json

import torch
import torch.multiprocessing
from scenarios import all_marked, has_mark, mark, take


def worker(inbox, outbox):
    own = mark(take(128), 200)
    first, last = inbox.get()
    seen = has_mark(first, 0) and has_mark(last, 39)
    mark(last, 100)
    torch.cuda.synchronize()
    outbox.put(seen and has_mark(own, 200))


if __name__ == "__main__":
    blocks = [mark(take(64), seed) for seed in range(40)]
    context = torch.multiprocessing.get_context("spawn")
    inbox, outbox = context.Queue(), context.Queue()
    child = context.Process(target=worker, args=(inbox, outbox))
    child.start()
    inbox.put((blocks[0], blocks[-1]))
    child.join()
    assert child.exitcode == 0, f"the worker ended with {child.exitcode}"
    intact = all_marked(blocks[:-1]) and has_mark(blocks[-1], 100)
    print(json.dumps({"worker_read": outbox.get(), "parent_read": intact}))
