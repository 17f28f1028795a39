/* The job of `make demo`. */
#include "scenarios.h"

SCENARIO(demo)
{
    enum { BUFFERS = 8, BUFFER_MIB = 205 };
    struct buffer held[BUFFERS];

    gpu_start(0);
    (void)printf("job: %zu MiB of VRAM is free, and I need %d MiB\n", gpu_free_bytes() / MIB,
                 BUFFERS * BUFFER_MIB);
    for (int i = 0; i < BUFFERS; i++) {
        CUresult result = cuMemAlloc(&held[i].at, BUFFER_MIB * MIB);
        if (result == CUDA_ERROR_OUT_OF_MEMORY) {
            (void)printf("job: %s after %d MiB\n", result_name(result), i * BUFFER_MIB);
            exit(EXIT_OUT_OF_MEMORY);
        }
        CU(result);
    }
    for (int i = 0; i < BUFFERS; i++)
        held[i] = buffer_at(held[i].at, BUFFER_MIB * MIB);
    for (int i = 1; i < BUFFERS; i++)
        buffer_add(&held[i], &held[i - 1], NULL);
    for (int i = 0; i < BUFFERS; i++)
        buffer_free(&held[i]);
    (void)printf("job: done; all %d MiB of results match the CPU's\n", BUFFERS * BUFFER_MIB);
}
