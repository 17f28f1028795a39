"""Drives a real Jupyter kernel, as a notebook would, and prints what happened: notebook.py NAME"""

import json
import os
import signal
import subprocess
import sys
import time

from jupyter_client.manager import start_new_kernel

INTERRUPTED = """
import time
try:
    print("waiting", flush=True)
    time.sleep(30)
except KeyboardInterrupt:
    time.sleep(0.5)  # a second signal would end the cell here
    print("interrupted once")
"""
CRASHING_SERVER = """
import os, sys
from jupyter_client.manager import start_new_kernel
manager, client = start_new_kernel(kernel_name=sys.argv[1])
print(manager.provisioner.pid, flush=True)
os._exit(1)
"""


def run_cell(code):
    texts = []

    def on_output(message):
        content = message["content"]
        text = content["text"] if content.get("name") == "stdout" else content.get("ename", "")
        texts.append(text)
        if "waiting" in text:
            manager.interrupt_kernel()

    client.execute_interactive(code, output_hook=on_output, timeout=40)
    return "".join(texts).splitlines()[-1]


def has_ended(pid):
    deadline = time.monotonic() + 10
    while os.path.exists(f"/proc/{pid}/exe") and time.monotonic() < deadline:
        time.sleep(0.05)
    return not os.path.exists(f"/proc/{pid}/exe")


manager, client = start_new_kernel(kernel_name=sys.argv[1])
try:
    seen = {"job": run_cell("import job, os, overspill; print(job.main())")}
    seen["spilled"] = run_cell("print(overspill.stats().peak_spilled_bytes > 0)")
    seen["interrupt"] = run_cell(INTERRUPTED)
    first = run_cell("print(os.getpid())")
    manager.restart_kernel(now=True)
    client.wait_for_ready(timeout=60)
    seen["old kernel ended"] = has_ended(first)
    seen["job after restart"] = run_cell("import job; print(job.main())")
finally:
    client.stop_channels()
    manager.shutdown_kernel()

crash = [sys.executable, "-c", CRASHING_SERVER, sys.argv[1]]
with subprocess.Popen(crash, stdout=subprocess.PIPE) as server:
    orphan = int(server.stdout.readline())
seen["kernel ended with its server"] = has_ended(orphan)
if not seen["kernel ended with its server"]:
    os.kill(orphan, signal.SIGKILL)
print(json.dumps(seen))
