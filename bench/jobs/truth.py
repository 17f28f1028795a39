"""What only the simulator knows: the true traffic of each chunk, and where it was."""

from __future__ import annotations

import ctypes
from collections.abc import Iterable

PAGE = 2 << 20
CHUNK = 32 << 20

driver = ctypes.CDLL("libcuda.so.1")
SIMULATED = hasattr(driver, "simgpu_traffic")


class Page(ctypes.Structure):
    _fields_ = [
        (name, ctypes.c_uint64) for name in ("address", "link_bytes", "vram_bytes", "on_host")
    ]


def reset() -> None:
    if SIMULATED:
        driver.simgpu_reset_traffic()


def chunks(
    allocations: Iterable[tuple[int, int]], chunk: int = CHUNK
) -> list[tuple[int, int, int]]:
    """Each chunk's size, traffic if spilled, and traffic on spilled pages. Empty on a card."""
    if not SIMULATED:
        return []
    table = (Page * driver.simgpu_traffic(None, ctypes.c_size_t(0)))()
    driver.simgpu_traffic(table, ctypes.c_size_t(len(table)))
    pages = {page.address: page for page in table}
    found = []
    for address, size in allocations:
        for start in range(address, address + size, chunk):
            end = min(start + chunk, address + size)
            used = [pages[at] for at in range(start - start % PAGE, end, PAGE) if at in pages]
            spilled = sum(page.link_bytes for page in used if page.on_host)
            found.append((end - start, sum(page.link_bytes for page in used), spilled))
    return found
