/* How fast are kernels on host memory, and what do the VMM calls cost? */
#include <stdio.h>
#include <stdlib.h>

#include "base/size.h"
#include "base/system.h"
#include "check/common/buffer.h"
#include "check/common/cublas.h"
#include "check/common/gpu.h"
#include "check/common/places.h"
#include "check/common/scenario.h"

/* reread PLACE: a cache would make the rereads of a small buffer nearly free. */
SCENARIO(reread)
{
    gpu_start(0);
    CUdeviceptr at = place_alloc(next_word(), 64 * MIB);
    uint64_t count = MIB;
    uint32_t times = 1;
    void *arguments[] = {&at, &count, &times};

    CU(launch("reread_u32", NULL, arguments));
    for (int i = 0; i < 2; i++) {
        count = i ? MIB : 16 * MIB;
        times = i ? 64 : 1;
        stopwatch_start();
        CU(launch("reread_u32", NULL, arguments));
        (void)printf("%lu MiB read %u times: %.1f GB/s\n", count * 4 / MIB, times,
                     (double)count * 4 * times / stopwatch_milliseconds() / 1e6);
    }
}

/* gemm PLACE: rows x 4096 by 4096 x 4096 in bf16, with each operand in turn in that place. */
SCENARIO(gemm)
{
    enum { SIDE = 4096 };
    static const int row_counts[] = {1, 128, 1024, 8192};
    const char *place = next_word();
    CUdeviceptr near[3], far[3];

    gpu_start(0);
    struct cublas cublas = cublas_start();
    int type = gpu_attribute(ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) >= 8 ? TYPE_BF16 : TYPE_FP16;
    for (int i = 0; i < 3; i++) {
        near[i] = place_alloc("plain", 64 * MIB);
        far[i] = place_alloc(place, 64 * MIB);
        CU(cuMemsetD8(near[i], 0, 64 * MIB));
        CU(cuMemsetD8(far[i], 0, 64 * MIB));
    }
    (void)printf("%s, ms with this operand there:\nrows      none    weight     input    output\n",
                 type == TYPE_BF16 ? "bf16" : "fp16");
    for (size_t i = 0; i < COUNT(row_counts); i++) {
        (void)printf("%4d", row_counts[i]);
        for (int moved = -1; moved < 3; moved++) {
            CUdeviceptr *weight = moved == 0 ? far : near, *input = moved == 1 ? far : near;
            CUdeviceptr *output = moved == 2 ? far : near;
            /* The first of the two runs loads the kernel. */
            for (int run = 0; run < 2; run++) {
                stopwatch_start();
                cublas_multiply(cublas, type, row_counts[i], SIDE, weight[0], input[1], output[2]);
            }
            (void)printf(" %9.3f", stopwatch_milliseconds());
        }
        (void)putchar('\n');
    }
}

static void print_lap(double *since)
{
    double now = seconds_now();

    (void)printf(" %8.0f", (now - *since) * 1e6);
    *since = seconds_now();
}

static void time_calls(const char *place, size_t bytes)
{
    CUmemAllocationProp properties = place_properties(place);
    CUmemGenericAllocationHandle handle;
    CUdevice device = gpu_current();
    CUdeviceptr at;

    CU(cuMemAddressReserve(&at, bytes, 0, 0, 0));
    double lap = seconds_now();
    CU(cuMemCreate(&handle, bytes, &properties, 0));
    print_lap(&lap);
    CU(cuMemMap(at, bytes, 0, handle, 0));
    print_lap(&lap);
    CU(vmm_grant(at, bytes, device));
    print_lap(&lap);
    CU(cuMemUnmap(at, bytes));
    print_lap(&lap);
    CU(cuMemRelease(handle));
    print_lap(&lap);
    CU(cuMemAddressFree(at, bytes));
}

/* vmm_costs PLACE: a call that takes 200,000 microseconds waited for the kernel. */
SCENARIO(vmm_costs)
{
    static const size_t sizes[] = {2, 20, 64, 256};
    const char *place = next_word();

    gpu_start(0);
    CUstream stream = gpu_stream();
    place_alloc(place, 2 * MIB);
    (void)puts("microseconds           create      map   access    unmap  release");
    for (size_t i = 0; i < 2 * COUNT(sizes); i++) {
        bool busy = i >= COUNT(sizes);
        if (busy)
            CU(launch_spin(200, stream));
        (void)printf("%3zu MiB, %-11s", sizes[i % COUNT(sizes)], busy ? "by a kernel" : "idle");
        time_calls(place, sizes[i % COUNT(sizes)] * MIB);
        (void)putchar('\n');
        CU(cuStreamSynchronize(stream));
    }
}

/* moves SIZE: there and back three times, changing and checking the bytes on each side. */
SCENARIO(moves)
{
    enum { TRIPS = 3 };
    size_t bytes = strtoull(next_word(), NULL, 10) * MIB;
    double seconds[2] = {0};

    gpu_start(0);
    place_alloc("numa", 2 * MIB);
    struct buffer moving = buffer_at(place_alloc("vram", bytes), bytes), term = buffer_new(bytes);
    for (int move = 0; move < 2 * TRIPS; move++) {
        buffer_add(&moving, &term, NULL);
        CU(cuCtxSynchronize());
        double start = seconds_now();
        migrate(moving.at, bytes, move % 2 ? "vram" : "numa");
        seconds[move % 2] += seconds_now() - start;
        buffer_check(&moving);
    }
    (void)printf("bytes right; a move takes %.2f ms out and %.2f ms back\n",
                 seconds[0] * 1e3 / TRIPS, seconds[1] * 1e3 / TRIPS);
}

/* link: the copy engine each way. */
SCENARIO(link)
{
    const size_t bytes = 64 * MIB;
    double best[2] = {0};

    gpu_start(0);
    CUdeviceptr vram = place_alloc("plain", bytes), ram = place_alloc("pinned", bytes);
    /* An idle link takes a moment to come up to speed. */
    for (int i = 0; i < 8; i++) {
        stopwatch_start();
        CU(cuMemcpyAsync(i % 2 ? ram : vram, i % 2 ? vram : ram, bytes, NULL));
        double speed = (double)bytes / stopwatch_milliseconds() / 1e6;
        best[i % 2] = speed > best[i % 2] ? speed : best[i % 2];
    }
    (void)printf("%.1f GB/s to the card, %.1f GB/s from it\n", best[0], best[1]);
}
