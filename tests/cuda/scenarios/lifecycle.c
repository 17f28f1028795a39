/* Forks, execs, the end of contexts and the end of the process. */
#include "scenarios.h"

/* DataLoader workers: the child inherits our state, gets the driver's refusal, and exits. */
SCENARIO(fork_after_init)
{
    CUdeviceptr at;

    gpu_start(0);
    struct seesaw seesaw = seesaw_new("plain");
    for (int round = 0; round < 3; round++) {
        buffer_add(&seesaw.side[1], &seesaw.side[0], NULL);
        pid_t child = child_start();
        if (child == 0) {
            CU_GIVES(cuMemAlloc(&at, 8 * MIB), CUDA_ERROR_NOT_INITIALIZED);
            CU_GIVES(cuMemFree(seesaw.side[1].at), CUDA_ERROR_NOT_INITIALIZED);
            CU_GIVES(cuCtxSynchronize(), CUDA_ERROR_NOT_INITIALIZED);
            CU_GIVES(cuInit(0), CUDA_ERROR_NOT_INITIALIZED);
            exit(0);
        }
        EXPECT_EQ(child_wait(child), 0);
        heat_up(&seesaw.side[(round + 1) % 2], NULL);
    }
    seesaw_free(&seesaw);
}

/* Looking functions up is no use of CUDA, so both sides of the fork can still start it. */
SCENARIO(fork_before_init)
{
    EXPECT(gpu_driver_version() > 0);
    pid_t child = child_start();
    gpu_start(0);
    struct seesaw seesaw = seesaw_new("plain");
    seesaw_free(&seesaw);
    if (child)
        EXPECT_EQ(child_wait(child), 0);
}

/* then_exec COMMAND...: replaces itself while it holds spilled memory. */
SCENARIO(then_exec)
{
    gpu_start(0);
    seesaw_new("plain");
    execvp(words[0], words);
    FAIL("cannot run %s", words[0]);
}

static CUcontext new_context(void)
{
    CUcontext context;

    CU(cuInit(0));
    CU(cuCtxCreate_v2(&context, 0, 0));
    gpu_load_kernels();
    return context;
}

/* end_context reset|release|destroy: frees nothing itself, with a --ram that holds one round. */
SCENARIO(end_context)
{
    const char *how = next_choice("reset release destroy");
    struct simgpu_stats first = {0};
    CUcontext context;

    CU(cuInit(0));
    for (int round = 0; round < 4; round++) {
        if (is(how, "destroy")) {
            context = new_context();
        } else {
            CU(cuDevicePrimaryCtxRetain(&context, 0));
            CU(cuCtxSetCurrent(context));
            gpu_load_kernels();
        }
        struct seesaw seesaw = seesaw_new("plain");
        struct buffer small = buffer_new(4000);
        heat_up(&seesaw.side[1], NULL);
        buffer_check(&seesaw.side[0]);
        buffer_check(&small);
        buffer_add(&seesaw.side[0], &seesaw.side[1], NULL);
        if (is(how, "reset"))
            CU(cuDevicePrimaryCtxReset(0));
        else
            CU(is(how, "release") ? cuDevicePrimaryCtxRelease(0) : cuCtxDestroy(context));

        struct simgpu_stats now = simulator_stats();
        first = round ? first : now;
        EXPECT_EQ(now.vram_bytes, first.vram_bytes);
        EXPECT_EQ(now.host_bytes, 0);
        EXPECT_EQ(now.mappings, 0);
        EXPECT_EQ(now.reservations, first.reservations);
    }
}

/* What ends with one context, or with one of two references, is only what the driver would end. */
SCENARIO(outlive_context)
{
    CUcontext primary = gpu_start(0), again;
    struct seesaw kept = seesaw_new("plain");
    CUdeviceptr at;

    CU(cuDevicePrimaryCtxRetain(&again, 0));
    CU(cuDevicePrimaryCtxRelease(0));
    CUcontext other = new_context();
    struct seesaw lost = seesaw_new("plain");
    CU(vmm_alloc(&at, 16 * MIB, 8 * MIB));
    struct buffer own = buffer_at(at, 16 * MIB);
    heat_up(&lost.side[1], NULL);
    CU(cuCtxDestroy(other));

    CU(cuCtxSetCurrent(primary));
    heat_up(&kept.side[1], NULL);
    buffer_check(&own);
    vmm_free(own.at, own.bytes);
    seesaw_free(&kept);
}

static struct seesaw held_at_exit;

static void free_at_exit(void)
{
    /* The driver's own handler may have run first. */
    for (int i = 0; i < 2; i++) {
        CUresult result = cuMemFree(held_at_exit.side[i].at);
        EXPECT(result == CUDA_SUCCESS || result == CUDA_ERROR_DEINITIALIZED);
    }
}

static void *busy_to_the_end(void *context)
{
    CUdeviceptr at;

    CU(cuCtxSetCurrent(context));
    while (cuMemAlloc(&at, 8 * MIB) == CUDA_SUCCESS && cuMemsetD8(at, 0, 8 * MIB) == CUDA_SUCCESS &&
           cuMemFree(at) == CUDA_SUCCESS)
        continue;
    return NULL;
}

/* leave atexit|threads|in-flight: exits with 42, in an untidy way. */
SCENARIO(leave)
{
    const char *how = next_choice("atexit threads in-flight");

    if (is(how, "atexit"))
        EXPECT(atexit(free_at_exit) == 0);
    CUcontext context = gpu_start(0);
    held_at_exit = seesaw_new("plain");
    for (int i = 0; i < 2 && is(how, "threads"); i++)
        pthread_detach(thread_start(busy_to_the_end, context));
    heat_up(&held_at_exit.side[1], NULL);
    buffer_add(&held_at_exit.side[0], &held_at_exit.side[1], NULL);
    exit(42);
}

static pthread_barrier_t start_line;

static void *first_use(void *unused)
{
    pthread_barrier_wait(&start_line);
    gpu_start(0);
    struct seesaw seesaw = seesaw_new("plain");
    seesaw_free(&seesaw);
    return unused;
}

/* Several threads make the process's first CUDA call, first allocation and first spill at once. */
SCENARIO(race_to_start)
{
    pthread_t threads[4];

    pthread_barrier_init(&start_line, NULL, COUNT(threads));
    for (size_t i = 0; i < COUNT(threads); i++)
        threads[i] = thread_start(first_use, NULL);
    for (size_t i = 0; i < COUNT(threads); i++)
        thread_join(threads[i]);
}

static void *create_without_context(void *range)
{
    enum { PIECE = 32 << 20 };
    CUmemAllocationProp properties = vmm_device_properties(0);
    CUmemGenericAllocationHandle handle;
    CUcontext current;

    for (size_t i = 0; i < 4; i++) {
        CU(cuMemCreate(&handle, PIECE, &properties, 0));
        CU(cuMemMap((CUdeviceptr)range + i * PIECE, PIECE, 0, handle, 0));
        CU(cuMemRelease(handle));
    }
    CU(vmm_grant((CUdeviceptr)range, 4 * PIECE, 0));
    CU(cuCtxGetCurrent(&current));
    EXPECT(current == NULL);
    return NULL;
}

/* no_context first|later: VMM calls need no context, on this thread or in the whole process. */
SCENARIO(no_context)
{
    CUdeviceptr range;

    CU(cuInit(0));
    if (is(next_choice("first later"), "later"))
        gpu_start(0);
    CU(cuMemAddressReserve(&range, 128 * MIB, 0, 0, 0));
    thread_join(thread_start(create_without_context, (void *)range));
    gpu_start(0);
    struct buffer held = buffer_at(range, 128 * MIB);
    buffer_check(&held);
    vmm_free(range, 128 * MIB);
}
