"""Installs that compile: pip from a folder, from git and from the sdist; CMake; the .deb."""

import os
import sys

from tests import harness
from tests.harness import ROOT
from tests.packages import support
from tests.packages.support import NATIVE_FILES, WORK, environment, files_below, must, package

# It halves the time. The wheel and the .deb are optimised.
UNOPTIMISED = {"SKBUILD_CMAKE_BUILD_TYPE": "None"}


class Pip(support.InstallTest):
    def test_folder_on_a_machine_that_lacks_one_package(self):
        """The build names that package alone, and fetches nothing itself."""
        prefix = environment("from-folder")
        spy = prefix / "bin/apt-get"
        spy.write_text('#!/bin/sh\ntouch "$0.ran"\n')
        spy.chmod(0o755)
        env = {"PATH": f"{prefix}/bin:{os.environ['PATH']}"}
        hidden = "--config-settings=cmake.define.pcre2-8_HEADERS="
        with self.assertRaisesRegex(AssertionError, r"sudo apt install libpcre2-dev\n"):
            support.pip_install(prefix / "bin/python", hidden, ".", cwd=ROOT, env=env)
        self.assertFalse(spy.with_suffix(".ran").exists())

    def test_git(self):
        if not (ROOT / ".git").exists():
            self.skipTest("this is not a git checkout")
        self.assert_works(environment("from-git", f"git+{ROOT.as_uri()}", env=UNOPTIMISED))

    def test_sdist(self):
        self.assertEqual(package("sdist").name, f"overspill-{support.VERSION}.tar.gz")
        self.assert_works(environment("from-sdist", package("sdist"), env=UNOPTIMISED))


class System(support.InstallTest):
    def test_cmake_installs_the_product_and_not_the_simulator(self):
        must("cmake", "--install", harness.BUILD, "--prefix", WORK / "opt")
        self.assertEqual(files_below(WORK / "opt"), NATIVE_FILES)
        moved = (WORK / "opt").rename(WORK / "moved")
        self.assert_rescues_the_job(moved / "bin/overspill")

    def test_deb(self):
        deb = package("deb")
        self.assertEqual(deb.name, f"overspill_{support.VERSION}_amd64.deb")
        depends = must("dpkg-deb", "--field", deb, "Depends")
        self.assertIn("libjansson4", depends)
        self.assertNotRegex(depends, "nvidia|cuda|python")

        # A root of its own leaves this machine's packages alone. It has no libc to depend on.
        root = WORK / "root"
        (root / "var/lib/dpkg/updates").mkdir(parents=True)
        (root / "var/lib/dpkg/status").touch()
        force = "--force-not-root,depends,script-chrootless,bad-path"
        dpkg = ["dpkg", f"--root={root}", f"--log={root}/log", force]
        must(*dpkg, "--install", deb)
        usr = root / "usr"
        self.assertIn("share/zsh/vendor-completions/_overspill", files_below(usr))
        modules = {"PYTHONPATH": f"{usr}/lib/python3/dist-packages", "PYTHONDONTWRITEBYTECODE": ""}
        self.assert_works(usr, sys.executable, env=modules)

        must(*dpkg, "--remove", "overspill")
        self.assertEqual(list(usr.rglob("*overspill*")), [])
