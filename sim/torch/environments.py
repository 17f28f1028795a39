"""Makes Python environments whose PyTorch runs under simgpu: environments.py FOLDER [VERSION]

VERSION is a release of PyTorch on PyPI, or "newest". An environment holds no packages itself. It
names layers: folders of pinned packages in the user's cache, which every checkout shares.
"""

from __future__ import annotations

import fcntl
import hashlib
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import kernel_layouts
import stub_libraries

DEFAULT_TORCH = "2.16.0"
CUOBJDUMP = "nvidia-cuda-cuobjdump==13.2.86"

HERE = Path(__file__).resolve().parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "overspill"
PIP = [sys.executable, "-m", "pip", "--disable-pip-version-check"]
TOOLS = ("accelerate", "torchrun")


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    folder.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def cached(name: str, recipe: Sequence[str], fill: Callable[[Path], object]) -> Path:
    """A folder in the cache that `fill` fills once for each recipe."""
    key = hashlib.sha256("\n".join(recipe).encode()).hexdigest()[:12]
    folder = CACHE / f"{name}-{key}"
    with locked(folder):
        if not (folder / "complete").exists():
            print(f"Installing {name} in {folder}", file=sys.stderr)
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            fill(folder)
            (folder / "complete").touch()
    return folder


def pip_install(folder: Path, *arguments: str) -> None:
    options = ["--quiet", "--no-compile", "--root-user-action=ignore", "--target", str(folder)]
    subprocess.run([*PIP, "install", *options, *arguments], check=True)


def pins_in(path: Path) -> list[str]:
    return [line for line in path.read_text().splitlines() if line and not line.startswith("#")]


def layer(name: str, pins: Sequence[str], finish: Callable[[Path], object] | None = None) -> Path:
    """Exactly these packages, without their dependencies."""

    def fill(folder: Path) -> None:
        pip_install(folder, "--no-deps", *pins)
        if finish:
            finish(folder)

    return cached(name, [sys.implementation.cache_tag, *pins], fill)


def write_kernel_layouts(*libraries: Path) -> None:
    """The stand-in runtime can launch a library's kernels only after this."""
    cuobjdump = layer("cuobjdump", [CUOBJDUMP]) / "nvidia/cu13/bin/cuobjdump"
    kernel_layouts.main(str(cuobjdump), *map(str, libraries))


def finish_torch(folder: Path) -> None:
    """Adds NVRTC, the one library of NVIDIA's that needs no card, in the version built against."""
    found = re.search(
        r"^cuda\b.* = '(\d+)\.(\d+)'", (folder / "torch/version.py").read_text(), re.M
    )
    if not found:
        sys.exit("PyPI's build of that PyTorch is not for CUDA.")
    major, minor = found.groups()
    suffix = f"-cu{major}" if int(major) < 13 else ""
    pip_install(folder, "--no-deps", f"nvidia-cuda-nvrtc{suffix}=={major}.{minor}.*")
    write_kernel_layouts(*folder.glob("torch/lib/libtorch_cuda*.so"))


def torch_layer(version: str) -> Path:
    pins = [f"torch=={version}"]
    if [int(part) for part in version.split(".")[:2]] < [2, 3]:
        pins.append("numpy==1.26.4")  # These were built before NumPy 2.
    folder = layer(f"torch-{version}", pins, finish_torch)

    # The stubs change far more often than the rest, so they are renewed in place.
    recipe, stamp = (HERE / "stub_libraries.py").read_text(), folder / "stubs-recipe"
    with locked(folder):
        if not stamp.exists() or stamp.read_text() != recipe:
            stub_libraries.main(folder / "torch/lib")
            stamp.write_text(recipe)
    return folder


def common_layer() -> Path:
    return layer("python-packages", pins_in(HERE / "requirements.txt"))


def make_environment(folder: Path, layers: Sequence[Path]) -> Path:
    """Returns its Python. Of two layers that hold the same package, the first wins."""
    python = folder / "bin/python"
    if not python.exists():
        venv.create(folder, symlinks=True)
    site = Path(sysconfig.get_path("purelib", "venv", {"base": str(folder)}))
    # Modules are compiled as they are first imported: compiling them all would take minutes.
    start = ["import sys; sys.dont_write_bytecode = False", "import calm_exit"]
    start += [path.read_text().strip() for each in layers for path in each.glob("*.pth")]
    lines = [*layers, HERE, *start]
    (site / "overspill-torch.pth").write_text("".join(f"{line}\n" for line in lines))
    for name in TOOLS:
        for script in [each / "bin" / name for each in layers if (each / "bin" / name).exists()][
            :1
        ]:
            body = script.read_text().partition("\n")[2]
            (folder / "bin" / name).write_text(f"#!{python}\n{body}")
            (folder / "bin" / name).chmod(0o755)
    return python


def newest_torch() -> str:
    listing = subprocess.run([*PIP, "index", "versions", "torch"], capture_output=True, text=True)
    found = re.match(r"torch \((.+)\)", listing.stdout)
    if not found:
        sys.exit(f"pip could not list PyTorch's releases:\n{listing.stderr}")
    return found[1]


def main(folder: str, version: str = "") -> None:
    version = newest_torch() if version == "newest" else version or DEFAULT_TORCH
    if not re.fullmatch(r"\d+\.\d+\.\d+[\w.]*", version):
        sys.exit(f"TORCH must be a release such as {DEFAULT_TORCH}, or newest, not {version!r}.")
    try:
        make_environment(Path(folder).absolute(), [torch_layer(version), common_layer()])
    except subprocess.CalledProcessError:
        sys.exit(f"PyTorch {version} could not be installed, for the reason above.")


if __name__ == "__main__":
    main(*sys.argv[1:])
