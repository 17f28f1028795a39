#include "lib/cuda/store/range.h"

#include "lib/cuda/store/mapping.h"

size_t range_spilled_bytes(CUdeviceptr addr, size_t bytes)
{
    size_t spilled = 0;

    heap_lock();
    for (size_t done = 0, run; done < bytes; done += run) {
        enum tier tier;
        run = mapping_run(addr + done, bytes - done, &tier);
        spilled += tier == TIER_RAM ? run : 0;
    }
    heap_unlock();
    return spilled;
}

void range_fix(CUdeviceptr addr, size_t bytes)
{
    CUdeviceptr end = addr + smaller(bytes, ADDRESS_LIMIT);

    heap_lock();
    for (struct chunk *chunk; (chunk = mapping_next_chunk(&addr, end));)
        chunk->fixed = true;
    heap_unlock();
}
