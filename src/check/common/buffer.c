#include "check/common/buffer.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "base/size.h"
#include "base/system.h"
#include "check/common/gpu.h"
#include "check/common/scenario.h"

struct buffer buffer_fill(CUdeviceptr at, size_t bytes, uint32_t first)
{
    CU(launch("fill_u32", NULL, (void *[]){&at, &(uint64_t){bytes / 4}, &first}));
    CU(cuStreamSynchronize(NULL));
    return (struct buffer){at, bytes, first, FILL_STEP};
}

struct buffer buffer_at(CUdeviceptr at, size_t bytes)
{
    static atomic_uint serial;

    return buffer_fill(at, bytes, ++serial * 40503U);
}

struct buffer buffer_new(size_t bytes)
{
    CUdeviceptr at = 0;

    CU(cuMemAlloc(&at, bytes));
    return buffer_at(at, bytes);
}

void buffer_add(struct buffer *sum, const struct buffer *term, CUstream stream)
{
    CU(launch_add(sum->at, term->at, sum->bytes, stream));
    sum->first += term->first;
    sum->step += term->step;
}

void buffer_check(const struct buffer *buffer)
{
    uint32_t *words = allocate(MIB), wanted = buffer->first;

    /* In pieces that never span a border between tiers, since a driver may refuse that. */
    for (size_t done = 0; done < buffer->bytes; done += MIB) {
        size_t bytes = smaller(buffer->bytes - done, MIB);

        CU(cuMemcpyDtoH(words, buffer->at + done, bytes));
        for (size_t i = 0; i < bytes / 4; i++, wanted += buffer->step)
            if (words[i] != wanted)
                fail("WRONG BYTES at %zu of %zu: %#x, not %#x", done + 4 * i, buffer->bytes,
                     words[i], wanted);
    }
    free(words);
}
