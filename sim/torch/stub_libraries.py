"""Builds the NVIDIA libraries that PyTorch links and the simulator has no stand-in for.

Usage: stub_libraries.py TORCH_LIB_FOLDER

They go beside PyTorch's own libraries, where the loader looks for them. Each of their functions
says that it is missing and returns an error.
"""

from __future__ import annotations

import re
import subprocess
import sys
import tempfile
from pathlib import Path

# Each library's name, and the start of its functions' names.
STUBBED = {
    "libcufile": "cuFile",
    "libcupti": "cupti",
    "libcurand": "curand",
    "libcusolver": "cusolver",
    "libcusparse": "cusparse(?!Lt)",
    "libcusparseLt": "cusparseLt",
    "libnvJitLink": "(__)?nvJitLink",
    "libnvshmem_host": "nvshmem",
    "libnvToolsExt": "nvtx",
}
# The stand-ins implement only part of these; libmissing.so has every one of their functions.
PARTLY_IMPLEMENTED = "cublas|cudnn|cufft|nccl|(__)?cuda[A-Z]"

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


def main(folder: Path) -> None:
    libraries = [*folder.glob("libtorch*.so"), *folder.glob("libc10*.so")]
    headers = subprocess.check_output(["readelf", "--dynamic", *libraries], text=True)
    needed = set(re.findall(r"NEEDED.*\[(.+)\]", headers))
    listing = subprocess.check_output(["nm", "-Du", *libraries], text=True)
    versions = dict(re.findall(r" U (\w+)@*(\S*)", listing))

    def starting(pattern: str) -> list[str]:
        return sorted(name for name in versions if re.match(pattern, name))

    for earlier in folder.glob("libcu*.so.*"):
        earlier.unlink()  # It would hide a stand-in that has been written since.

    # The loader searches breadth first. As a dependency of the stubs, libmissing.so comes after
    # the stand-ins, and so supplies only what they lack.
    build(folder / "libmissing.so", starting(PARTLY_IMPLEMENTED))
    link = ["-Wl,--no-as-needed,-rpath,$ORIGIN", f"-L{folder}", "-lmissing"]
    for soname in needed:
        if pattern := STUBBED.get(soname.partition(".")[0]):
            names = starting(pattern)
            with tempfile.NamedTemporaryFile("w") as script:
                version = max((versions[name] for name in names), default="")
                print(f"{version} {{ global: *; }};", file=script, flush=True)
                build(folder / soname, names, f"-Wl,--version-script,{script.name}", *link)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
