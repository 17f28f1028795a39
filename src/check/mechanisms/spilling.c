/* Each way to get spilled memory, and to use it. These run under overspill. */
#include <stdio.h>
#include <stdlib.h>

#include "base/size.h"
#include "base/system.h"
#include "check/common/buffer.h"
#include "check/common/cublas.h"
#include "check/common/forms.h"
#include "check/common/gpu.h"
#include "check/common/places.h"
#include "check/common/scenario.h"
#include "check/mechanisms/figures.h"

static CUdeviceptr allocate_by(const char *allocator, size_t bytes)
{
    CUdeviceptr at = 0;

    if (is(allocator, "ordered"))
        CU(cuMemAllocAsync(&at, bytes, NULL));
    else if (is(allocator, "vmm"))
        CU(vmm_alloc("vram", &at, bytes));
    else
        CU(cuMemAlloc(&at, bytes));
    return at;
}

static void start_with_full_card(size_t room)
{
    gpu_start(0);
    allocate_by("plain", CHECK_VRAM - room);
}

/* spill plain|small|ordered|vmm */
SCENARIO(spill)
{
    const char *allocator = next_word();
    size_t bytes = is(allocator, "small") ? 12 * KIB : 4 * MIB;
    struct buffer held[8];

    start_with_full_card(0);
    if (is(allocator, "vmm")) {
        /* The program's own mappings can spill only where the driver backs them with RAM. */
        allocate_by("plain", bytes);
        require_migration();
    }
    for (size_t i = 0; i < COUNT(held); i++)
        held[i] = buffer_at(allocate_by(allocator, bytes), bytes);
    for (size_t i = 1; i < COUNT(held); i++)
        buffer_add(&held[i], &held[i - 1], NULL);
    for (size_t i = 0; i < COUNT(held); i++)
        buffer_check(&held[i]);
    (void)printf("right, with %.1f MiB spilled\n", figure_required("spilled_bytes"));
}

/* Half of the destination fits on the card, and the source does not. */
SCENARIO(copies)
{
    start_with_full_card(32 * MIB);
    CUdeviceptr dst = allocate_by("plain", 64 * MIB), src = allocate_by("plain", 2 * MIB);

    if (forms_try(dst + 32 * MIB, src + MIB) != 0)
        fail("not every copy was right");
    figure_required("spilled_bytes");
}

/* Past --ram 16M the program must get its usual error, and be able to go on. */
SCENARIO(budget)
{
    CUdeviceptr at;

    start_with_full_card(0);
    struct buffer sum = buffer_new(4 * MIB);
    CUresult result = cuMemAlloc(&at, 32 * MIB);
    if (result != CUDA_ERROR_OUT_OF_MEMORY)
        fail("a request past the budget gave %s", brief(result));
    struct buffer term = buffer_new(4 * MIB);
    buffer_add(&sum, &term, NULL);
    buffer_check(&sum);
    (void)printf("refused past the budget, and right with %.1f MiB spilled\n",
                 figure_required("spilled_bytes"));
}

enum { SHARED_BYTES = 4 << 20, SHARED_SEED = 77 };

SCENARIO(ipc)
{
    char hex[2 * sizeof(CUipcMemHandle) + 1];
    CUipcMemHandle handle;

    start_with_full_card(0);
    struct buffer shared = buffer_new(SHARED_BYTES);
    require_migration(); /* Pinned memory, which the other drivers get, cannot be shared. */
    CU(cuIpcGetMemHandle(&handle, shared.at));
    for (size_t i = 0; i < sizeof handle; i++)
        (void)snprintf(hex + 2 * i, 3, "%02x", (unsigned char)handle.reserved[i]);
    scenario_in_child((char *[]){"ipc_child", hex, NULL});
    shared.first = SHARED_SEED;
    buffer_check(&shared);
    (void)printf("what another process wrote to %.1f MiB of spilled memory is right\n",
                 figure_required("spilled_bytes"));
}

/* ipc_child HEX: the other process of `ipc`. */
SCENARIO(ipc_child)
{
    enum { LAZY_PEER_ACCESS = 1 };
    const char *hex = next_word();
    CUipcMemHandle handle = {0};
    CUdeviceptr at = 0;

    for (size_t i = 0; i < sizeof handle && hex[2 * i] && hex[2 * i + 1]; i++)
        handle.reserved[i] = (char)strtol((char[]){hex[2 * i], hex[2 * i + 1], 0}, NULL, 16);
    gpu_start(0);
    CU(cuIpcOpenMemHandle(&at, handle, LAZY_PEER_ACCESS));
    buffer_fill(at, SHARED_BYTES, SHARED_SEED);
    CU(cuIpcCloseMemHandle(at));
}

/* A spilled weight goes through VRAM for the product. It shifts each row by one place, and the
 * input is small whole numbers, so the right result is exact in any order of summation. */
SCENARIO(staging)
{
    enum { SIDE = 512, ROWS = 256 };
    float *host = allocate(SIDE * SIDE * sizeof *host);
    size_t bytes = ROWS * SIDE * sizeof *host;

    cublas_load();
    gpu_start(0);
    struct cublas cublas = cublas_start();
    CUdeviceptr input = allocate_by("plain", bytes), output = allocate_by("plain", bytes);
    /* cuBLAS has taken an unknown part of the cap for itself. */
    for (size_t taken = 0; taken <= CHECK_VRAM && !figure("spilled_bytes"); taken += 4 * MIB)
        allocate_by("plain", 4 * MIB);
    CUdeviceptr weight = allocate_by("plain", 4 * MIB);
    for (int row = 0; row < SIDE; row++)
        host[row * SIDE + (row + 1) % SIDE] = 1;
    CU(cuMemcpyHtoD(weight, host, SIDE * SIDE * sizeof *host));
    for (int i = 0; i < ROWS * SIDE; i++)
        host[i] = (float)(i % 251);
    CU(cuMemcpyHtoD(input, host, bytes));
    cublas_multiply(cublas, TYPE_FP32, ROWS, SIDE, weight, input, output);
    CU(cuMemcpyDtoH(host, output, bytes));
    for (int i = 0; i < ROWS * SIDE; i++)
        if (host[i] != (float)((i / SIDE * SIDE + (i + 1) % SIDE) % 251))
            fail("WRONG BYTES in element %d of the product", i);
    free(host);
    (void)printf("the product is right, with %.1f MiB staged\n", figure_required("staged_bytes"));
}
