"""Builds the NVIDIA libraries that PyTorch links and the simulator has no stand-in for.

Usage: stub_libraries.py TORCH_LIB_FOLDER OUTPUT_FOLDER

Each of their functions says that it is missing and returns an error.
"""

from __future__ import annotations

import re
import subprocess
import sys
from pathlib import Path

# Soname, the start of its functions' names, and their symbol version if that is not the soname.
STUBBED = {
    "libcufft.so.12": ("cufft", None),
    "libcufile.so.0": ("cuFile", None),
    "libcupti.so.13": ("cupti", None),
    "libcusolver.so.12": ("cusolver", None),
    "libcusparse.so.12": ("cusparse(?!Lt)", None),
    "libcusparseLt.so.0": ("cusparseLt", None),
    "libnvshmem_host.so.3": ("nvshmem", "NVSHMEM"),
}
# The stand-ins implement only part of these; libmissing.so has every one of their functions.
PARTLY_IMPLEMENTED = "cublas|cudnn|nccl|(__)?cuda[A-Z]"

PRELUDE = """#include <stdio.h>
static long missing(const char *name)
{
    fprintf(stderr, "simgpu: %s is not simulated\\n", name);
    return 1;
}
"""


def build(path: Path, names: list[str], *flags: str) -> None:
    source = PRELUDE
    for name in names:
        if name.endswith(("String", "Error")):
            source += f'const char *{name}(void) {{ return "not simulated"; }}\n'
        else:
            source += f'long {name}(void) {{ return missing("{name}"); }}\n'
    command = ["cc", "-shared", "-fPIC", f"-Wl,-soname,{path.name}", "-o", str(path), "-xc", "-"]
    subprocess.run([*command, *flags], input=source, text=True, check=True)


def main(torch_lib: Path, output: Path) -> None:
    listing = subprocess.check_output(["nm", "-Du", *torch_lib.glob("*.so")], text=True)
    imports = sorted(set(re.findall(r" U (\w+)", listing)))

    def starting(pattern: str) -> list[str]:
        return [name for name in imports if re.match(pattern, name)]

    for soname, (pattern, version) in STUBBED.items():
        script = output / "version-script"
        script.write_text(f"{version or soname} {{ global: *; }};")
        build(output / soname, starting(pattern), f"-Wl,--version-script,{script}")
        script.unlink()

    # The loader searches breadth first. As a dependency of a library that PyTorch links but never
    # calls, libmissing.so comes after the stand-ins, and so supplies only what they lack.
    build(output / "libmissing.so", starting(PARTLY_IMPLEMENTED))
    link = ["-Wl,--no-as-needed,-rpath,$ORIGIN", f"-L{output}", "-lmissing"]
    build(output / "libcurand.so.10", [], *link)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
