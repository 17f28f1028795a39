"""A Jupyter kernel fills most of the card and rests, while a training runs as a job of its own.
Then the kernel works again. Prints what each had in RAM.

usage: notebook_and_training.py OVERSPILL CARD_MIB
"""

import json
import subprocess
import sys
import time

from jupyter_client.manager import start_new_kernel

FILL = """
import os, torch
pattern = torch.arange(4096, dtype=torch.int32)
blocks = [torch.empty(16 << 20, dtype=torch.int32, device="cuda") for _ in range({count})]
for i, block in enumerate(blocks):
    block[-4096:].copy_(pattern + i)
print(os.getpid())
"""
WORK = """
for _ in range(20):
    for block in blocks:
        block[:-4096].add_(1)
    torch.cuda.synchronize()
"""
CHECK = "print(all(torch.equal(b[-4096:].cpu(), pattern + i) for i, b in enumerate(blocks)))"
# A layer takes 64 MiB with its gradient and AdamW's state. It trains until its input closes.
TRAINING = """
import os, select, sys, torch
with torch.device("cuda"):
    model = torch.nn.Sequential(*(torch.nn.Linear(2048, 2048) for _ in range({count})))
    batch = torch.zeros(64, 2048)
optimizer = torch.optim.AdamW(model.parameters(), foreach=False)
for step in range(10**9):
    model(batch).sum().backward()
    optimizer.step()
    optimizer.zero_grad()
    torch.cuda.synchronize()
    if step == 1:
        print(os.getpid(), flush=True)
    if select.select([sys.stdin], [], [], 0.1)[0]:
        break
"""

overspill, card_mib = sys.argv[1], int(sys.argv[2])


def run_cell(code):
    texts = []

    def keep(message):
        if message["content"].get("name") == "stdout":
            texts.append(message["content"]["text"])

    reply = client.execute_interactive(code, output_hook=keep, timeout=300)["content"]
    assert reply["status"] == "ok", reply
    return "".join(texts).strip()


def spilled_mib(pid):
    processes = json.loads(subprocess.check_output([overspill, "top", "--json"]))["processes"]
    return next(each["spilled_bytes"] >> 20 for each in processes if each["pid"] == pid)


def once_at_home(pid, meanwhile):
    """Its spilled MiB as soon as that is 0, or after a minute."""
    deadline = time.monotonic() + 60
    while spilled_mib(pid) and time.monotonic() < deadline:
        meanwhile()
    return spilled_mib(pid)


subprocess.run([overspill, "kernel", "install", "--python", sys.executable], check=True)
manager, client = start_new_kernel(kernel_name="overspill")
try:
    kernel = int(run_cell(FILL.format(count=card_mib * 7 // 10 // 64)))
    seen = {"notebook at first": spilled_mib(kernel)}
    command = [overspill, sys.executable, "-c", TRAINING.format(count=card_mib * 4 // 10 // 64)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as training:
        trainer = int(training.stdout.readline())
        seen["training"] = once_at_home(trainer, lambda: time.sleep(0.5))
        seen["notebook lent"] = spilled_mib(kernel) > 0
        training.communicate()
    seen["training's status"] = training.returncode
    seen["notebook at work"] = once_at_home(kernel, lambda: run_cell(WORK))
    seen["notebook intact"] = run_cell(CHECK) == "True"
finally:
    client.stop_channels()
    manager.shutdown_kernel()
print("seen:", json.dumps(seen))
