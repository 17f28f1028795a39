"""Runs the job in Ray workers with each runtime_env of the manual, and prints what happened."""

import contextlib
import dataclasses
import json
import os
import select
import shlex
import sys
from unittest import mock

# Keeps every address on loopback. Ray reads these as it is imported.
os.environ.update(RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0", RAY_USAGE_STATS_ENABLED="0")

import overspill  # noqa: E402
import ray  # noqa: E402

RUNTIME_ENVS = {
    "alone": {},
    "py_executable": {"py_executable": f"overspill --ram 2G {shlex.quote(sys.executable)}"},
    "env_vars": {"env_vars": {"LD_PRELOAD": overspill.library_path(), "OVERSPILL_RAM": "2G"}},
    "small budget": {"env_vars": {"LD_PRELOAD": overspill.library_path(), "OVERSPILL_RAM": "64M"}},
}


@ray.remote(num_gpus=1, max_retries=0)
def train():
    import job

    try:
        outcome = job.main()
    except RuntimeError as error:
        outcome = str(error)
    return {"outcome": outcome, "pid": os.getpid(), **dataclasses.asdict(overspill.stats())}


def train_with(runtime_env):
    """Ray answers before the worker has gone, and until then it may leave no room for a context."""
    seen = ray.get(train.options(runtime_env=runtime_env).remote(), timeout=90)
    with contextlib.suppress(ProcessLookupError), open(os.pidfd_open(seen["pid"])) as worker:
        assert select.select([worker], [], [], 60)[0], "the worker stayed"
    return seen


# Even with the dashboard and usage statistics off, Ray's API server asks cloud metadata services
# where it is, and so does the search for TPUs. Neither has a switch.
with mock.patch("ray._private.node.Node.start_api_server"), mock.patch(
    "ray._private.accelerators.get_all_accelerator_resource_names", return_value={"GPU"}
):
    ray.init(
        address="local",
        num_cpus=1,
        num_gpus=1,
        include_dashboard=False,
        object_store_memory=80 << 20,
        log_to_driver=False,
        _node_ip_address="127.0.0.1",
    )
try:
    seen = {name: train_with(runtime_env) for name, runtime_env in RUNTIME_ENVS.items()}
finally:
    ray.shutdown()
print(json.dumps(seen))
