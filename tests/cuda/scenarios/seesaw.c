#include "scenarios.h"

struct seesaw seesaw_new(const char *allocator)
{
    struct seesaw seesaw = {.allocator = allocator_named(allocator)};

    for (int i = 0; i < 2; i++) {
        CUdeviceptr at;
        CU(seesaw.allocator->alloc(&at, SEESAW_BYTES));
        seesaw.side[i] = buffer_at(at, SEESAW_BYTES);
    }
    return seesaw;
}

void heat_up(const struct buffer *buffer, CUstream stream)
{
    for (int step = 0; step < SEESAW_STEPS; step++) {
        for (int i = 0; i < 4; i++)
            CU(launch_read(buffer->at, buffer->bytes, stream));
        CU(cuStreamSynchronize(stream));
    }
}

void seesaw_free(struct seesaw *seesaw)
{
    for (int i = 0; i < 2; i++) {
        buffer_check(&seesaw->side[i]);
        seesaw->allocator->free(seesaw->side[i].at, SEESAW_BYTES);
    }
}

size_t bytes_on_host(CUdeviceptr at, size_t bytes)
{
    static struct simgpu_page pages[4096];
    struct simgpu_range range = {at, bytes, 1};
    size_t on_host = 0;

    if (!simulated())
        return 0;
    /* The library is not told of this work, so looking changes no heat. */
    CU(cuCtxSynchronize());
    SIMGPU_FIND(simgpu_reset_traffic)();
    CU(SIMGPU_FIND(simgpu_enqueue_cost)(NULL, &range, 1, 0, 0));
    CU(cuCtxSynchronize());
    size_t count = SIMGPU_FIND(simgpu_traffic)(pages, COUNT(pages));
    EXPECT(count <= COUNT(pages));
    for (size_t i = 0; i < count; i++)
        if (pages[i].on_host && pages[i].address - at < bytes)
            on_host += 2 * MIB;
    return on_host;
}

void expect_at_home(const struct buffer *buffer)
{
    size_t spilled = bytes_on_host(buffer->at, buffer->bytes);

    if (spilled > buffer->bytes / 2)
        FAIL("%zu MiB of a hot %zu MiB buffer are in host RAM", spilled / MIB, buffer->bytes / MIB);
}
