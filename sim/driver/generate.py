"""Derives the simulated driver's entry points from NVIDIA's headers.

Usage: generate.py INCLUDE_FOLDER OUTPUT_FOLDER VERSION...

The driver's sources define the newest form of each call that is simulated. This writes the rest:
the per-thread twins, older names with the same signature, refusals for all other calls, the table
behind cuGetProcAddress, and the list of exports for each driver version.
"""

import re
import sys
from dataclasses import dataclass
from pathlib import Path

HEADERS = ["cuda", "cudaGL", "cudaEGL", "cudaVDPAU", "cudaProfiler"]
TYPEDEF = re.compile(r"\*\s*PFN_(cu\w+?)_v(\d+)(_pt[ds][sz])?\)\s*\((.*?)\);", re.DOTALL)

# Calls from after CUDA 13.0, which the headers may lack: name, version, per-thread twin and
# parameters. Those with "void" are refused, so their parameters do not matter.
LATER = [
    ("cuFutureIncrement", "13010", "", "CUdeviceptr word, CUstream stream"),
    ("cuGraphGetId", "13010", "", "CUgraph graph, unsigned *id"),
    ("cuMulticastBindMem", "13010", "", "void"),
    ("cuMulticastBindAddr", "13010", "", "void"),
    ("cuStreamBeginCaptureToCig", "13010", "", "void"),
    (
        "cuMemcpyWithAttributesAsync",
        "13020",
        "_ptsz",
        "CUdeviceptr to, CUdeviceptr from, size_t bytes, CUmemcpyAttributes *how, CUstream stream",
    ),
    (
        "cuMemcpy3DWithAttributesAsync",
        "13020",
        "_ptsz",
        "CUDA_MEMCPY3D_BATCH_OP *op, unsigned long long flags, CUstream stream",
    ),
    (
        "cuStreamBeginRecaptureToGraph",
        "13030",
        "_ptsz",
        "CUstream stream, CUstreamCaptureMode mode, CUgraph graph, "
        "CUgraphRecaptureCallback callback, void *user",
    ),
]


@dataclass(frozen=True)
class Entry:
    name: str
    version: int
    suffix: str  # Of a per-thread twin.
    base: str  # The symbol without that suffix.
    params: str

    @property
    def symbol(self) -> str:
        return self.base + self.suffix

    @property
    def arguments(self) -> str:
        return ", ".join(re.findall(r"(\w+)\s*(?:,|$)", self.params)).removeprefix("void")

    @property
    def types(self) -> str:
        return re.sub(r"\w+\s*(,|$)|\s", "", self.params)


def read_entries(include: Path) -> list[Entry]:
    """The Nth version of a call is exported as NAME_vN. Each name's newest entry comes first."""
    paths = [include / f"{header}Typedefs.h" for header in HEADERS]
    found = TYPEDEF.findall("".join(path.read_text() for path in paths if path.exists()))
    known = {(name, version) for name, version, _, _ in found}
    for name, version, twin, params in LATER:
        if (name, version) not in known:
            found += [(name, version, suffix, params) for suffix in {"", twin}]
    entries = []
    for name, version, suffix, params in found:
        rank = len({v for n, v, s, _ in found if n == name and not s and int(v) <= int(version)})
        base = f"{name}_v{rank}" if rank > 1 else name
        entries.append(Entry(name, int(version), suffix, base, params.strip()))
    return sorted(entries, key=lambda entry: (entry.name, -entry.version, entry.suffix))


def forwarder(entry: Entry, entries: list[Entry], defined: set[str]) -> str | None:
    """A definition in terms of a simulated call with the same parameters, if there is one."""
    targets = [e.base for e in entries if e.name == entry.name and e.types == entry.types]
    target = next((base for base in [entry.base, *targets] if base in defined), None)
    if target is None:
        return None
    mark = "call_is_per_thread = true; " if entry.suffix else ""
    body = f"{mark}return {target}({entry.arguments});"
    return f"EXPORT CUresult {entry.symbol}({entry.params}) {{ {body} }}"


def write(path: Path, lines: list[str]) -> None:
    text = "\n".join(lines) + "\n"
    if not path.exists() or path.read_text() != text:
        path.write_text(text)


def main(include: Path, output: Path, versions: list[str]) -> None:
    entries = read_entries(include)
    sources = "".join(path.read_text() for path in Path(__file__).parent.glob("*.c"))
    defined = set(re.findall(r"^(?:EXPORT )?CUresult (cu\w+)\(", sources, re.MULTILINE))

    forwarders = ['#include "driver/call.h"']
    table = ['#include "driver/entries.h"']
    for entry in entries:
        line = None if entry.symbol in defined else forwarder(entry, entries, defined)
        if line:
            forwarders.append(line)
        macro = "SIMULATED" if line or entry.symbol in defined else "REFUSED"
        table.append(f"{macro}({entry.symbol})")
    table.append("const struct entry_point entries[] = {")
    table += [f'{{"{e.name}", {e.version}, {int(bool(e.suffix))}, {e.symbol}}},' for e in entries]
    table.append(f"}};\nconst size_t entry_count = {len(entries)};")
    write(output / "forwarders.c", forwarders)
    write(output / "table.c", table)

    for version in versions:
        major, minor = map(int, version.split("."))
        exports = [f"{e.symbol};" for e in entries if e.version <= major * 1000 + minor * 10]
        write(output / f"exports-{version}.map", ["{ global: simgpu_*;", *exports, "local: *; };"])


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:])
