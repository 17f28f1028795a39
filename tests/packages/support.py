"""Builds each package once, and checks installed copies outside the checkout."""

import atexit
import functools
import json
import os
import re
import shutil
import sys
import tempfile
import unittest
import venv
from pathlib import Path

from tests import harness
from tests.harness import MIB, ROOT
from tests.vulkan.support import CLIENT

VERSION = re.search(r"project\(overspill VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[1]

WORK = Path(tempfile.mkdtemp(prefix="overspill-")).resolve()
atexit.register(shutil.rmtree, WORK)
JOB = Path(shutil.copy(ROOT / "tests/python/job.py", WORK))

# Below the prefix of every kind of install.
NATIVE_FILES = {
    "bin/overspill",
    "libexec/overspill/liboverspill.so",
    "libexec/overspill/overspill-selftest",
    "libexec/overspill/overspill-check",
    "libexec/overspill/train.py",
    "libexec/overspill/vulkan/implicit_layer.d/overspill.json",
    "libexec/overspill/i586/liboverspill.so",
    "libexec/overspill/i686/liboverspill.so",
    *(
        f"libexec/overspill/{platform}/{name}"
        for platform in ("x86_64", "haswell", "xeon_phi")
        for name in ("liboverspill.so", "overspill-selftest")
    ),
    *(
        f"libexec/overspill/python/{path.relative_to(harness.ROOT / 'python/layer')}"
        for path in (harness.ROOT / "python/layer").rglob("*.py")
    ),
    "share/bash-completion/completions/overspill",
    "share/doc/overspill/copyright",
    "share/fish/vendor_completions.d/overspill.fish",
    "share/man/man1/overspill.1",
    "share/zsh/site-functions/_overspill",
}


def must(*command, start=harness.run, **how):
    """The output of a command that has to succeed."""
    result = start(*command, **{"cwd": WORK, "timeout": 600, **how})
    if result.returncode:
        raise AssertionError(
            f"{command}: status {result.returncode}\n{result.stdout}{result.stderr}"
        )
    return result.stdout


def need(*debian_packages):
    must(ROOT / "scripts/setup", *debian_packages)


@functools.cache
def package(kind):
    return Path(must(ROOT / "packaging/build", kind, WORK / "dist").strip())


def pip_install(python, *words, **how):
    must(sys.executable, "-m", "pip", "--python", python, "install", "--no-compile", *words, **how)


def environment(name, *requirements, **how):
    """The prefix of a new venv."""
    prefix = WORK / name
    venv.create(prefix, symlinks=True)
    if requirements:
        pip_install(prefix / "bin/python", *requirements, **how)
    return prefix


def files_below(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}


class InstallTest(unittest.TestCase):
    def assert_rescues_the_job(self, *overspill, **how):
        summary = WORK / "summary.json"
        summary.unlink(missing_ok=True)
        self.assertEqual(must(*overspill, "--version", **how).split(), ["overspill", VERSION])
        words = [*overspill, "--summary", summary, sys.executable, JOB]
        self.assertEqual(must(*words, start=harness.alone, **how), "verified\n")
        self.assertGreater(json.loads(summary.read_text())["peak_spilled_bytes"], 640 * MIB)
        need("test")
        words = [*overspill, CLIENT, "device", "buffer 56", "buffer 16", "held"]
        printed = must(*words, start=harness.alone, gpus="64M", sim=["--vulkan"], **how)
        self.assertEqual(printed.splitlines()[-1], "vram 56, ram 16")
        # This libc is also a program, and a 32-bit one.
        self.assertEqual(harness.run(*overspill, "/lib32/libc.so.6", **how).stderr, "")

    def assert_works(self, prefix, python=None, **how):
        """The command and the Python package both work, with the library below this prefix."""
        python = python or prefix / "bin/python"
        self.assertTrue(os.access(prefix / "libexec/overspill/overspill-selftest", os.X_OK))
        self.assert_rescues_the_job(prefix / "bin/overspill", **how)
        script = "import overspill as o; print(o.active(), o.library_path())"
        answer = must(python, "-m", "overspill", python, "-c", script, **how)
        self.assertEqual(answer, f"True {prefix}/libexec/overspill/liboverspill.so\n")
