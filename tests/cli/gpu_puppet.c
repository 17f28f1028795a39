/* An ordinary CUDA program that a test drives one call at a time. Answers are CUresults. */
#include "puppet.h"

#include <cuda.h>
#include <string.h>

#define IS(name) (strcmp(word, name) == 0)

enum { MOST = 4096, STRIDE = 2 << 20 };

static struct {
    CUdeviceptr start;
    size_t bytes;
} buffers[MOST];
static int count;

static CUresult open_card(int ordinal)
{
    CUcontext context;
    CUresult rc = cuInit(0);

    if (rc == CUDA_SUCCESS)
        rc = cuDevicePrimaryCtxRetain(&context, ordinal);
    return rc == CUDA_SUCCESS ? cuCtxSetCurrent(context) : rc;
}

/* The first four bytes of the card's UUID, or -1 if CUDA has no such card. */
static int64_t uuid_of(int ordinal)
{
    CUuuid uuid;
    uint32_t start;

    if (cuInit(0) != CUDA_SUCCESS || cuDeviceGetUuid(&uuid, ordinal) != CUDA_SUCCESS)
        return -1;
    memcpy(&start, uuid.bytes, sizeof start);
    return __builtin_bswap32(start);
}

/* Marks each 2 MiB with its own address. */
static CUresult allocate(size_t bytes)
{
    CUdeviceptr start;
    CUresult rc = count < MOST ? cuMemAlloc(&start, bytes) : CUDA_ERROR_INVALID_VALUE;

    if (rc != CUDA_SUCCESS)
        return rc;
    buffers[count].start = start;
    buffers[count++].bytes = bytes;
    for (CUdeviceptr at = start; at < start + bytes && rc == CUDA_SUCCESS; at += STRIDE)
        rc = cuMemcpyHtoD(at, &at, sizeof at);
    return rc;
}

static int64_t wrong_marks(void)
{
    int64_t wrong = 0;

    for (int i = 0; i < count; i++)
        for (size_t offset = 0; offset < buffers[i].bytes; offset += STRIDE) {
            CUdeviceptr at = buffers[i].start + offset, mark = 0;
            wrong += cuMemcpyDtoH(&mark, at, sizeof mark) != CUDA_SUCCESS || mark != at;
        }
    return wrong;
}

/* Allocates `bytes` at a time until it is refused, and returns how much that made. */
static int64_t fill(size_t bytes)
{
    int64_t total = 0;

    while (allocate(bytes) == CUDA_SUCCESS)
        total += (int64_t)bytes;
    return total;
}

static int64_t memory_info(bool total)
{
    size_t free_bytes, total_bytes;

    if (cuMemGetInfo(&free_bytes, &total_bytes) != CUDA_SUCCESS)
        return -1;
    return (int64_t)(total ? total_bytes : free_bytes);
}

bool puppet_step(const char *word, uint64_t first, uint64_t second, int64_t *answer)
{
    (void)second;
    if (IS("card"))
        *answer = open_card((int)first);
    else if (IS("uuid"))
        *answer = uuid_of((int)first);
    else if (IS("allocate"))
        *answer = allocate(first);
    else if (IS("fill"))
        *answer = fill(first);
    else if (IS("wrong"))
        *answer = wrong_marks();
    else if (IS("free-bytes") || IS("total-bytes"))
        *answer = memory_info(IS("total-bytes"));
    else
        return false;
    return true;
}
