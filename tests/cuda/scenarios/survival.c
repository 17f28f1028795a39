/* Correct programs that overspill could kill or harm by its own doing. */
#include <fcntl.h>
#include <stdatomic.h>

#include "scenarios.h"

/* graph_allocates HELD WANTED: a graph's own allocation has to be in VRAM, which is full. */
SCENARIO(graph_allocates)
{
    size_t held_bytes = next_number() * MIB, wanted = next_number() * MIB;
    CUdeviceptr held, at;

    gpu_start(0);
    CUstream stream = gpu_stream();
    CU(cuMemAlloc(&held, held_bytes));
    struct buffer start = buffer_at(held, 256 * MIB);
    CU(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    CU(cuMemAllocAsync(&at, wanted, stream));
    CU(launch_read(at, wanted, stream));
    CU(cuMemFreeAsync(at, stream));
    CU(cuGraphLaunch(gpu_end_capture(stream), stream));
    CU(cuStreamSynchronize(stream));
    overspill_check();
    buffer_free(&start);
}

/* A job that fits asks for an array of 16 GiB, which no eviction could make room for. */
SCENARIO(hopeless_array)
{
    CUDA_ARRAY3D_DESCRIPTOR shape = {2048, 2048, 1024, CU_AD_FORMAT_FLOAT, 1, 0};
    CUarray array;

    gpu_start(0);
    struct buffer held = buffer_new(256 * MIB);
    CU_GIVES(cuArray3DCreate(&array, &shape), CUDA_ERROR_OUT_OF_MEMORY);
    buffer_free(&held);
}

static pthread_barrier_t capturing;

static void *capture_for_a_moment(void *context)
{
    CUgraph graph;

    CU(cuCtxSetCurrent(context));
    CUstream stream = gpu_stream();
    CU(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    pthread_barrier_wait(&capturing);
    usleep(300000);
    CU(cuStreamEndCapture(stream, &graph));
    return NULL;
}

/* A launch needs local memory on a full card, while another thread's capture bars any move. */
SCENARIO(launch_beside_capture)
{
    CUcontext context = gpu_start(0);
    struct buffer word = buffer_new(4);
    CUstream stream = gpu_stream();
    CUdeviceptr taken[256];

    gpu_fill(32 * MIB, taken);
    pthread_barrier_init(&capturing, NULL, 2);
    pthread_t thread = thread_start(capture_for_a_moment, context);
    pthread_barrier_wait(&capturing);
    CU(launch_one_thread("big_local", stream, (void *[]){&word.at}));
    thread_join(thread);
    CU(cuStreamSynchronize(stream));
    word.first++;
    buffer_free(&word);
}

/* grandchild_files keeps|closes: a child opens files, perhaps after closing all that it inherited
 * as a daemon does, and forks. Its child must still have every one of them. */
SCENARIO(grandchild_files)
{
    bool closes = is(next_choice("keeps closes"), "closes");
    CUipcMemHandle handle;
    int files[40];

    gpu_start(0);
    struct seesaw seesaw = seesaw_new("plain");
    CU(cuIpcGetMemHandle(&handle, seesaw.side[0].at));
    pid_t child = child_start();
    if (child) {
        EXPECT_EQ(child_wait(child), 0);
        seesaw_free(&seesaw);
        return;
    }
    if (closes)
        closefrom(STDERR_FILENO + 1);
    for (size_t i = 0; i < COUNT(files); i++)
        files[i] = open("/dev/null", O_WRONLY);
    child = child_start();
    for (size_t i = 0; i < COUNT(files); i++)
        if (write(files[i], "", 1) != 1)
            FAIL("descriptor %d was closed", files[i]);
    _exit(child ? child_wait(child) : 0);
}

/* hog COMMAND...: runs the command. Once that has filled the card, grabs whatever VRAM comes free
 * and gives it back a moment later, as a busy desktop might. */
SCENARIO(hog)
{
    static CUdeviceptr taken[4096];
    int ends[2];
    char byte;

    EXPECT(pipe2(ends, O_NONBLOCK) == 0);
    pid_t child = child_start();
    if (child == 0) {
        dup2(ends[1], STDOUT_FILENO);
        execvp(words[0], words);
        FAIL("cannot run %s", words[0]);
    }
    close(ends[1]);
    gpu_start(0);
    for (ssize_t got = -1, started = 0; got; got = read(ends[0], &byte, 1)) {
        size_t count = 0;
        started |= got > 0;
        for (double end = seconds_now() + 0.02; started && seconds_now() < end; usleep(20))
            while (count < COUNT(taken) && cuMemAlloc(&taken[count], 2 * MIB) == CUDA_SUCCESS)
                count++;
        while (count)
            CU(cuMemFree(taken[--count]));
        usleep(1000);
    }
    _exit(child_wait(child));
}

/* restless SIZE TURNS: the hot one of two buffers keeps changing. Prints a line once it has both.
 */
SCENARIO(restless)
{
    size_t bytes = next_number() * MIB, turns = next_number();

    gpu_start(0);
    struct buffer side[] = {buffer_new(bytes), buffer_new(bytes)};
    CU(launch_read(side[0].at, bytes, NULL));
    (void)puts("ready");
    for (size_t turn = 1; turn <= turns; turn++) {
        for (int i = 0; i < 3; i++)
            heat_up(&side[turn % 2], NULL);
        overspill_check();
        usleep(3000);
    }
    buffer_free(&side[0]);
    buffer_free(&side[1]);
}

/* The same without a race: from some point in a move on, a run of maps finds the card full. */
SCENARIO(maps_run_out)
{
    char rule[64];

    gpu_start(0);
    struct seesaw seesaw = seesaw_new("plain");
    size_t first = next_number(), last = first + next_number() - 1;
    (void)snprintf(rule, sizeof rule, "cuMemMap:%zu-%zu", first, last);
    simulator_fail(rule);
    heat_up(&seesaw.side[1], NULL);
    simulator_fail(NULL);
    overspill_check();
    seesaw_free(&seesaw);
}

static CUresult call_named(const char *name, CUfunction function, CUkernel kernel)
{
    static _Alignas(4096) char page[4096];
    const CUfunction_attribute shared = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    CUdeviceptr at;
    CUstream stream;
    CUevent event;
    void *host;
    int blocks;

#define TRY_IF_NAMED(call, ...) \
    if (is(name, #call))        \
    return call(__VA_ARGS__)
    TRY_IF_NAMED(cuStreamCreate, &stream, 0);
    TRY_IF_NAMED(cuStreamCreateWithPriority, &stream, 0, 0);
    TRY_IF_NAMED(cuEventCreate, &event, 0);
    TRY_IF_NAMED(cuMemHostAlloc, &host, sizeof page, 0);
    TRY_IF_NAMED(cuMemAllocHost, &host, sizeof page);
    TRY_IF_NAMED(cuMemHostRegister, page, sizeof page, 0);
    TRY_IF_NAMED(cuMemAllocManaged, &at, sizeof page, CU_MEM_ATTACH_GLOBAL);
    TRY_IF_NAMED(cuFuncSetAttribute, function, shared, 1024);
    TRY_IF_NAMED(cuFuncGetAttribute, &blocks, shared, function);
    TRY_IF_NAMED(cuKernelSetAttribute, shared, 1024, kernel, gpu_current());
    TRY_IF_NAMED(cuKernelSetCacheConfig, kernel, CU_FUNC_CACHE_PREFER_L1, gpu_current());
    TRY_IF_NAMED(cuOccupancyMaxActiveBlocksPerMultiprocessor, &blocks, function, 32, 0);
    FAIL("cannot make the call %s", name);
}

/* runs_out_once CALL: on a full card, the driver finds no VRAM for a call that seems to need none.
 */
SCENARIO(runs_out_once)
{
    const char *name = next_word();
    CUdeviceptr taken[256];
    CUlibrary library;
    CUkernel kernel;
    char rule[80];

    gpu_start(0);
    CUfunction function = gpu_kernel("add_u32");
    CU(cuLibraryLoadData(&library, kernels_ptx, NULL, NULL, 0, NULL, NULL, 0));
    CU(cuLibraryGetKernel(&kernel, library, "add_u32"));
    gpu_fill(0, taken);
    (void)snprintf(rule, sizeof rule, "%s:1", name);
    simulator_fail(rule);
    CU(call_named(name, function, kernel));
}

/* An eviction must not need a new stream or event, for which a full card may have no room. */
SCENARIO(evict_without_new_objects)
{
    CUdeviceptr taken[256];

    gpu_start(0);
    struct buffer word = buffer_new(4);
    gpu_fill(0, taken);
    simulator_fail("cuStreamCreate*,cuEventCreate");
    CU(launch_one_thread("big_local", NULL, (void *[]){&word.at}));
    simulator_fail(NULL);
    word.first++;
    buffer_free(&word);
}

static atomic_bool finished;

/* VMM calls need no context, so overspill may have to retain the primary one for them. */
static void *create_handles(void *unused)
{
    CUmemAllocationProp properties = vmm_device_properties(0);
    CUmemGenericAllocationHandle handle;

    while (!atomic_load(&finished)) {
        CU(cuMemCreate(&handle, 96 * MIB, &properties, 0));
        CU(cuMemRelease(handle));
    }
    return unused;
}

/* The program keeps making its last release of the primary context meanwhile. Whoever's release
 * ends the context, all that it owned has to go with it. */
SCENARIO(release_beside_handles)
{
    CUcontext context;

    CU(cuInit(0));
    pthread_t thread = thread_start(create_handles, NULL);
    for (int round = 0; round < 200; round++) {
        CU(cuDevicePrimaryCtxRetain(&context, 0));
        CU(cuCtxSetCurrent(context));
        struct buffer held = buffer_new(8 * MIB);
        buffer_check(&held);
        CU(cuDevicePrimaryCtxRelease(0));
        usleep(100);
    }
    atomic_store(&finished, true);
    thread_join(thread);
    overspill_check();
    EXPECT_EQ(simulator_stats().contexts, 0);
    EXPECT_EQ(simulator_stats().mappings, 0);
    EXPECT_EQ(simulator_stats().host_bytes, 0);
}

/* spilled_copies: copies whose ends are both in RAM, directly and by a graph. Under --vram 64M. */
SCENARIO(spilled_copies)
{
    gpu_start(0);
    CUstream stream = gpu_stream();
    struct buffer ballast = buffer_new(SEESAW_BYTES);
    struct buffer from = buffer_new(40 * MIB), to = buffer_new(40 * MIB);

    for (int captured = 0; captured < 2; captured++) {
        from = buffer_at(from.at, from.bytes);
        if (captured)
            CU(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
        CU(cuMemcpyDtoDAsync(to.at, from.at, to.bytes, stream));
        if (captured)
            CU(cuGraphLaunch(gpu_end_capture(stream), stream));
        CU(cuStreamSynchronize(stream));
        buffer_check(&(struct buffer){to.at, to.bytes, from.first, from.step});
    }
    buffer_free(&ballast);
}
