"""`overspill kernel install`. tests/packages starts the kernel in a real Jupyter."""

import json
import shutil
import sys
import tempfile
import unittest
import venv
from pathlib import Path

from tests import harness


class Install(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.home = Path(folder.name).resolve()
        self.kernels = self.home / ".local/share/jupyter/kernels"
        self.python = self.environment('my "env"')

    def environment(self, name, ipykernel=True):
        folder = self.home / name
        venv.create(folder, symlinks=True)
        if ipykernel:
            (next(folder.glob("lib/*/site-packages")) / "ipykernel.py").touch()
        return folder / "bin/python3"

    def copy_overspill_beside(self, python):
        library = python.parent.parent / "libexec/overspill"
        library.mkdir(parents=True)
        shutil.copy(harness.LIBRARY, library)
        return shutil.copy(harness.OVERSPILL, python.parent)

    def install(self, *words, program=(harness.OVERSPILL,), **variables):
        env = {
            "HOME": str(self.home),
            "PATH": f"{self.python.parent}:/usr/bin:/bin",
            "JUPYTER_DATA_DIR": "",
            "XDG_DATA_HOME": "",
            **variables,
        }
        return harness.run(*program, "kernel", "install", *words, env=env)

    def spec(self, result, name="overspill"):
        self.assertEqual(result.returncode, 0, result.stderr)
        return json.loads((self.kernels / name / "kernel.json").read_text(encoding="utf-8"))

    def test_the_kernel_starts_python_under_overspill(self):
        spec = self.spec(self.install("--", "--ram", "7.5 GiB"))
        launcher = [str(harness.OVERSPILL.resolve()), "run", "--ram", "7.5 GiB", "--"]
        kernel = [str(self.python), "-m", "ipykernel_launcher", "-f", "{connection_file}"]
        self.assertEqual(spec["argv"], launcher + kernel)
        self.assertEqual(spec["display_name"], "Python (overspill)")

    def test_names_stay_text(self):
        title = 'Größe "8G" \\ </script>'
        result = self.install("--name", "Big-Jobs", "--display-name", title)
        self.assertEqual(self.spec(result, "big-jobs")["display_name"], title)

    def test_jupyters_folders_in_order(self):
        xdg = {"XDG_DATA_HOME": f"{self.home}/x"}
        both = {"JUPYTER_DATA_DIR": f"{self.home}/j", **xdg}
        for words, variables, folder in [
            ([], xdg, "x/jupyter"),
            ([], both, "j"),
            (["--prefix", self.home / "p"], both, "p/share/jupyter"),
        ]:
            self.install(*words, **variables)
            self.assertTrue((self.home / folder / "kernels/overspill/kernel.json").exists(), folder)
        self.assertFalse(self.kernels.exists())

    def test_the_environment_that_holds_overspill_comes_before_path(self):
        own = self.environment("own")
        result = self.install(program=[self.copy_overspill_beside(own)])
        self.assertIn(str(own), self.spec(result)["argv"])

    def test_an_environment_like_pipxs_is_passed_over(self):
        own = self.environment("pipx", ipykernel=False)
        result = self.install(program=[self.copy_overspill_beside(own)])
        self.assertIn(str(self.python), self.spec(result)["argv"])

    def test_the_module_means_its_own_python_unless_told(self):
        own = self.environment("own", ipykernel=False)
        self.copy_overspill_beside(own)
        how = {"program": [own, "-m", "overspill"], "PYTHONPATH": str(harness.ROOT / "python")}
        self.assertIn(f"{own} has no ipykernel", self.install(**how).stderr)
        result = self.install("--python", self.python, **how)
        self.assertIn(str(self.python), self.spec(result)["argv"])

    def test_bad_input_names_its_cause_and_keeps_the_old_kernel(self):
        before = self.spec(self.install())
        bare = self.environment("bare", ipykernel=False)
        for words, cause in [
            (["--name", "../x"], "--name takes"),
            (["--name", "my kernel"], "--display-name"),
            (["--name", ""], "--name takes"),
            (["--name", "x" * 300], "--name takes"),
            (["--name"], "--name needs a value"),
            (["--ram", "8G"], "go after --"),
            (["again"], "'again'"),
            (["--", "--ram", "lots"], "lots"),
            (["--", "echo"], "only options"),
            (["--python", bare], f"{bare} -m pip install ipykernel"),
            (["--python", self.home / "missing"], "missing"),
            (["--display-name", "\udcff"], "UTF-8"),
            (["--prefix", sys.executable], "Not a directory"),
        ]:
            with self.subTest(words=words):
                result = self.install(*words)
                self.assertEqual(result.returncode, 125)
                self.assertIn(cause, result.stderr)
        files = [path for path in self.kernels.parent.rglob("*") if path.is_file()]
        self.assertEqual([json.loads(path.read_text()) for path in files], [before])
