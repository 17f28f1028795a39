/* How fast are kernels on host memory, and what do the VMM calls cost? */
#include "experiments.h"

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
    enum { SIDE = 4096, BF16 = 14, FP16 = 2, COMPUTE_32F = 68, ANY_ALGORITHM = -1 };
    static const int row_counts[] = {1, 128, 1024, 8192};
    const char *place = next_word();
    void *cublas = open_cublas(), *handle = NULL;
    int (*create)(void **) = dlsym(cublas, "cublasCreate_v2");
    int (*gemm)(void *, int, int, int, int, int, const float *, CUdeviceptr, int, int, CUdeviceptr,
                int, int, const float *, CUdeviceptr, int, int, int, int) =
        dlsym(cublas, "cublasGemmEx");
    CUdeviceptr near[3], far[3];

    gpu_start(0);
    EXPECT_EQ(create(&handle), 0);
    int type = gpu_attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) >= 8 ? BF16 : FP16;
    for (int i = 0; i < 3; i++) {
        near[i] = place_alloc("plain", 64 * MIB);
        far[i] = place_alloc(place, 64 * MIB);
        CU(cuMemsetD8(near[i], 0, 64 * MIB));
        CU(cuMemsetD8(far[i], 0, 64 * MIB));
    }
    (void)printf("%s, ms with this operand there:\nrows      none    weight     input    output\n",
                 type == BF16 ? "bf16" : "fp16");
    for (size_t i = 0; i < COUNT(row_counts); i++) {
        (void)printf("%4d", row_counts[i]);
        for (int moved = -1; moved < 3; moved++) {
            CUdeviceptr *weight = moved == 0 ? far : near, *input = moved == 1 ? far : near;
            CUdeviceptr *output = moved == 2 ? far : near;
            /* The first of the two runs loads the kernel. */
            for (int run = 0; run < 2; run++) {
                stopwatch_start();
                EXPECT_EQ(gemm(handle, 1, 0, SIDE, row_counts[i], SIDE, &(float){1}, weight[0],
                               type, SIDE, input[1], type, SIDE, &(float){0}, output[2], type, SIDE,
                               COMPUTE_32F, ANY_ALGORITHM),
                          0);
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
    CUmemAllocationProp properties = vmm_properties(place);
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

/* moves SIZE: there and back ten times, changing and checking the bytes on each side. */
SCENARIO(moves)
{
    size_t bytes = next_number() * MIB;
    double seconds[2] = {0};

    gpu_start(0);
    place_alloc("numa", 2 * MIB);
    struct buffer moving = buffer_at(place_alloc("vram", bytes), bytes), term = buffer_new(bytes);
    for (int move = 0; move < 20; move++) {
        buffer_add(&moving, &term, NULL);
        CU(cuCtxSynchronize());
        double start = seconds_now();
        migrate(moving.at, bytes, move % 2 ? "vram" : "numa");
        seconds[move % 2] += seconds_now() - start;
        buffer_check(&moving);
    }
    (void)printf("bytes right; a move takes %.2f ms out and %.2f ms back\n", seconds[0] * 100,
                 seconds[1] * 100);
}
