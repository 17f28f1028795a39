"""numba-cuda's tests of memory, streams and processes, gathered for pytest.

Their files lie in numba_cuda/ but must be imported as numba.cuda, which pytest cannot work out.
"""

import importlib
import unittest

import pytest

MODULES = {
    "cudadrv": """array_attr context_stack cuda_array_slicing cuda_auto_context cuda_devicerecord
        cuda_driver cuda_memory cuda_ndarray deallocations emm_plugins events host_alloc
        managed_alloc pinned reset_device select_device streams""",
    "cudapy": "ipc multiprocessing multithreads",
}


@pytest.fixture(scope="class")
def initialize_from_pytest_config():
    """The tests ask for this, which the wheel leaves out. These need none of its settings."""


for package, topics in MODULES.items():
    for topic in topics.split():
        module = importlib.import_module(f"numba.cuda.tests.{package}.test_{topic}")
        for name, value in vars(module).items():
            is_its_own = isinstance(value, type) and value.__module__ == module.__name__
            if is_its_own and issubclass(value, unittest.TestCase):
                globals()[f"{topic}_{name}"] = value
del value
