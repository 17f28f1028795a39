/* Prints what driver calls cost, in nanoseconds.
 *
 *     call_costs launch        a launch through overspill, and one straight into the driver
 *     call_costs live BYTES    allocating and freeing, and a pointer query, with 1,000 and then
 *                              with 100,000 allocations of that size alive */
#include <cuda.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "stopwatch.h"

enum { BATCH = 200, LAPS = 200, FEW = 1000, MANY = 100000 };

static void check(CUresult result)
{
    if (result != CUDA_SUCCESS) {
        (void)fprintf(stderr, "call_costs: CUDA error %d\n", result);
        exit(1);
    }
}

static void time_launches(void)
{
    static const char ptx[] = ".version 7.0\n.target sm_52\n.address_size 64\n"
                              ".visible .entry idle(.param .u64 a, .param .u64 b, .param .u64 c,"
                              " .param .align 8 .b8 shape[256])\n{\nret;\n}\n";
    /* overspill replaces dlsym, but not dlvsym. */
    void *(*real_dlsym)(void *, const char *) = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
    __typeof__(cuLaunchKernel) *launches[] = {
        cuLaunchKernel, real_dlsym(dlopen("libcuda.so.1", RTLD_LAZY), "cuLaunchKernel")};
    CUmodule module;
    CUfunction kernel;
    CUdeviceptr buffers[3];
    unsigned shape[64] = {4, 1024, 1, 4096};
    void *params[] = {&buffers[0], &buffers[1], &buffers[2], shape};
    double best[2] = {0};

    check(cuModuleLoadData(&module, ptx));
    check(cuModuleGetFunction(&kernel, module, "idle"));
    for (int i = 0; i < 3; i++)
        check(cuMemAlloc(&buffers[i], 20 << 20));
    for (int lap = 0; lap < 10 * LAPS; lap++) {
        double start = stopwatch_ns();
        for (int i = 0; i < BATCH; i++)
            check(launches[lap % 2](kernel, 1, 1, 1, 32, 1, 1, 0, NULL, params, NULL));
        stopwatch_lap(&best[lap % 2], start);
        check(cuCtxSynchronize());
    }
    printf("%f %f\n", best[0] / BATCH, best[1] / BATCH);
}

static void time_among(const CUdeviceptr *live, int count, size_t bytes)
{
    double allocating = 0, asking = 0;
    CUdeviceptr fresh, asked[BATCH];
    unsigned seed = 1;
    size_t size;

    /* A program works with a few hundred pointers at a time, however many it holds. */
    for (int i = 0; i < BATCH; i++)
        asked[i] = live[rand_r(&seed) % count] + bytes / 2;
    for (int lap = 0; lap < LAPS; lap++) {
        double start = stopwatch_ns();
        for (int i = 0; i < BATCH; i++) {
            check(cuMemAlloc(&fresh, bytes));
            check(cuMemFree(fresh));
        }
        stopwatch_lap(&allocating, start);
        start = stopwatch_ns();
        for (int i = 0; i < BATCH; i++)
            check(cuPointerGetAttribute(&size, CU_POINTER_ATTRIBUTE_RANGE_SIZE, asked[i]));
        stopwatch_lap(&asking, start);
    }
    printf("%f %f\n", allocating / BATCH, asking / BATCH);
}

static void time_with_live(size_t bytes)
{
    static CUdeviceptr live[MANY];

    for (int count = 1; count <= MANY; count++) {
        check(cuMemAlloc(&live[count - 1], bytes));
        if (count == FEW || count == MANY)
            time_among(live, count, bytes);
    }
}

int main(int argc, char **argv)
{
    CUcontext context;

    check(cuInit(0));
    check(cuDevicePrimaryCtxRetain(&context, 0));
    check(cuCtxSetCurrent(context));
    if (argc == 2 && !strcmp(argv[1], "launch")) {
        time_launches();
    } else if (argc == 3 && !strcmp(argv[1], "live")) {
        time_with_live(strtoull(argv[2], NULL, 10));
    } else {
        (void)fputs("usage: call_costs launch | live BYTES\n", stderr);
        return 2;
    }
    return 0;
}
