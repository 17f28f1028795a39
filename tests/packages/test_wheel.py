"""The wheel, in each way that people install one."""

import re
import sys
import zipfile

from tests import harness
from tests.packages import support
from tests.packages.support import VERSION, WORK, environment, must, package


class Wheel(support.InstallTest):
    def test_the_job_dies_without_it(self):
        self.assertIn("out of memory", harness.alone(sys.executable, support.JOB).stderr)

    def test_contents(self):
        wheel = package("wheel")
        self.assertEqual(wheel.name, f"overspill-{VERSION}-py3-none-manylinux_2_28_x86_64.whl")
        with zipfile.ZipFile(wheel) as archive:
            names = {name for name in archive.namelist() if not name.endswith("/")}
            metadata = archive.read(f"overspill-{VERSION}.dist-info/METADATA").decode()
        data = f"overspill-{VERSION}.data/"
        native = {
            name.replace(data + "scripts", "bin").replace(data + "data/", "")
            for name in names
            if name.startswith(data)
        }
        notices = {f"share/doc/overspill/copyright.{x}" for x in ("jansson", "pcre2", "ncurses")}
        self.assertEqual(native, support.NATIVE_FILES | notices)
        self.assertIn("overspill/py.typed", names)
        self.assertNotIn("Requires-Dist", metadata)

    def test_venv_with_a_space_in_its_path(self):
        prefix = environment("my venv", package("wheel"))
        self.assert_works(prefix)

        link = WORK / "link"
        link.symlink_to(prefix / "bin/overspill")
        self.assert_rescues_the_job(link)

        for name in ("bin/overspill", "libexec/overspill/liboverspill.so"):
            needed = re.findall(r"NEEDED.*\[(.*?)\.so", must("readelf", "-d", prefix / name))
            glibc = {"libc", "libdl", "libm", "libpthread", "librt", "ld-linux-x86-64"}
            self.assertLessEqual(set(needed), glibc, name)

        python = prefix / "bin/python"
        must(sys.executable, "-m", "pip", "--python", python, "uninstall", "--yes", "overspill")
        self.assertEqual([name for name in support.files_below(prefix) if "overspill" in name], [])

    def test_its_library_gets_in_as_the_developers_build_does(self):
        """Another compiler, linker and glibc made it, and getting in depends on all three."""
        build = WORK / "build"
        support.pip_install(sys.executable, "--target", build, package("wheel"))
        (build / "lib").symlink_to("libexec/overspill")
        for name in ("bin/simgpu", "sim", "tests"):
            (build / name).symlink_to(harness.BUILD / name)
        modules = ["tests.cuda.test_interposing.LookUps", "tests.cublas.test_binding"]
        env = {"OVERSPILL_BUILD": str(build)}
        must(sys.executable, "-m", "unittest", *modules, cwd=harness.ROOT, env=env)

    def test_user(self):
        python = sys._base_executable  # a venv has no user folder
        env = {"PYTHONUSERBASE": str(WORK / "user"), "PIP_BREAK_SYSTEM_PACKAGES": "1"}
        support.pip_install(python, "--user", "--ignore-installed", package("wheel"), env=env)
        self.assert_works(WORK / "user", python, env=env)

    def test_target(self):
        target = WORK / "target"
        support.pip_install(sys.executable, "--target", target, package("wheel"))
        self.assert_works(target, sys.executable, env={"PYTHONPATH": str(target)})

    def test_pipx(self):
        home = WORK / "pipx"
        env = {f"PIPX_{name}_DIR": str(home / name.lower()) for name in ("BIN", "MAN")}
        env.update(PIPX_HOME=str(home), HOME=str(home))
        pipx = environment("pipx-itself", "pipx") / "bin/pipx"
        must(pipx, "install", package("wheel"), env=env)
        self.assert_rescues_the_job(home / "bin/overspill")
        self.assertTrue((home / "man/man1/overspill.1").exists())
