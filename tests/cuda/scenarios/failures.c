/* Makes each driver call fail in turn, in a fresh process each time. The program may be told of the
 * failure, and then repeats its request. Nothing may crash, change or leak. Simulator only. */
#include <sys/mman.h>

#include "scenarios.h"

/* Counts down over the calls made inside ATTEMPT, so that the checks between them never fail. */
static uint64_t countdown, calls_before;
static const char *pattern, *error;

struct outcome {
    struct simgpu_stats left;
    uint64_t cap_left;
    bool reached;
};

static bool failed_yet(void)
{
    return simulator_stats().injected_failures > 0;
}

static void arm(void)
{
    char rule[80];

    if (!countdown || failed_yet())
        return;
    (void)snprintf(rule, sizeof rule, "%s:%lu=%s", pattern, countdown, error);
    calls_before = simulator_calls(pattern);
    EXPECT(SIMGPU_FIND(simgpu_fail)(rule));
}

/* True if the request has to be repeated. */
static bool disarm(CUresult result, const char *request)
{
    SIMGPU_FIND(simgpu_fail)(NULL);
    if (countdown && failed_yet()) {
        (void)fprintf(stderr, "%s failed in %s\n", SIMGPU_FIND(simgpu_last_failure)(), request);
        countdown = 0;
        return result != CUDA_SUCCESS;
    }
    if (countdown)
        countdown -= simulator_calls(pattern) - calls_before;
    expect_result(__FILE__, __LINE__, request, result, CUDA_SUCCESS);
    return false;
}

#define ATTEMPT(request) \
    do                   \
        arm();           \
    while (disarm(request, #request))

static void allocations(void)
{
    static const size_t sizes[] = {24 * MIB, 72 * MIB, 8 * MIB, 64 * KIB, 64 * KIB};
    struct buffer held[COUNT(sizes)];
    CUdeviceptr at;

    for (size_t i = 0; i < COUNT(sizes); i++) {
        ATTEMPT(cuMemAlloc(&at, sizes[i]));
        held[i] = buffer_at(at, sizes[i]);
    }
    ATTEMPT(cuMemAllocAsync(&at, 72 * MIB, NULL));
    ATTEMPT(cuMemcpyDtoD(at, held[1].at, 72 * MIB));
    ATTEMPT(cuMemsetD8(held[1].at, 0, 72 * MIB));
    ATTEMPT(cuMemcpyDtoDAsync(held[1].at, at, 72 * MIB, NULL));
    ATTEMPT(cuMemFreeAsync(at, NULL));
    ATTEMPT(cuCtxSynchronize());
    for (size_t i = 0; i < COUNT(sizes); i++) {
        buffer_check(&held[i]);
        ATTEMPT(cuMemFree(held[i].at));
    }
}

static void own_handles(void)
{
    enum { PIECES = 3, PIECE = 32 << 20 };
    CUmemAllocationProp properties = vmm_device_properties(0);
    CUmemGenericAllocationHandle handles[PIECES];
    CUdeviceptr range;

    ATTEMPT(cuMemAddressReserve(&range, PIECES * PIECE, 0, 0, 0));
    for (size_t i = 0; i < PIECES; i++) {
        ATTEMPT(cuMemCreate(&handles[i], PIECE, &properties, 0));
        ATTEMPT(cuMemMap(range + i * PIECE, PIECE, 0, handles[i], 0));
    }
    ATTEMPT(vmm_grant(range, PIECES * PIECE, 0));
    struct buffer held = buffer_at(range, PIECES * PIECE);
    buffer_check(&held);
    ATTEMPT(cuMemRelease(handles[0]));
    ATTEMPT(cuMemUnmap(range, PIECES * PIECE));
    for (size_t i = 1; i < PIECES; i++)
        ATTEMPT(cuMemRelease(handles[i]));
    ATTEMPT(cuMemAddressFree(range, PIECES * PIECE));
}

/* Stops once the hot side is home, since the quiet syncs after that would only make this long. */
static void moves_of(const char *allocator)
{
    struct seesaw seesaw = seesaw_new(allocator);

    for (int step = 0; step < 4 * SEESAW_STEPS; step++) {
        CU(launch_read(seesaw.side[1].at, SEESAW_BYTES, NULL));
        ATTEMPT(cuStreamSynchronize(NULL));
        if (!failed_yet() && step % 4 == 3 && bytes_on_host(seesaw.side[1].at, SEESAW_BYTES) == 0)
            break;
    }
    buffer_add(&seesaw.side[0], &seesaw.side[1], NULL);
    seesaw_free(&seesaw);
}

static void run_once(const char *work, struct outcome *outcome)
{
    CUcontext context;

    ATTEMPT(cuInit(0));
    ATTEMPT(cuDevicePrimaryCtxRetain(&context, 0));
    CU(cuCtxSetCurrent(context));
    gpu_load_kernels();
    if (is(work, "allocations"))
        allocations();
    else if (is(work, "handles"))
        own_handles();
    else
        moves_of(work);
    CU(cuCtxSynchronize());
    outcome->cap_left = gpu_free_bytes();
    ATTEMPT(cuDevicePrimaryCtxRelease(0));
    outcome->left = simulator_stats();
    outcome->reached = failed_yet();
}

static const char *leak(const struct outcome *got, const struct outcome *clean)
{
#define MORE(field)                          \
    if (got->left.field > clean->left.field) \
    return #field
    MORE(allocations);
    MORE(pinned);
    MORE(handles);
    MORE(mappings);
    MORE(reservations);
    MORE(contexts);
    MORE(vram_bytes);
    MORE(host_bytes);
    return got->cap_left < clean->cap_left ? "room under --vram" : NULL;
}

/* fail_each allocations|handles|ALLOCATOR CALLS ERROR STRIDE: prints how many calls it failed. With
 * an allocator, they are the calls that move its memory. */
SCENARIO(fail_each)
{
    const char *work = next_word();
    pattern = next_word();
    error = next_word();
    size_t stride = next_number(), tried = 0, wrong = 0;
    struct outcome clean = {0}, *outcome = mmap(NULL, sizeof *outcome, PROT_READ | PROT_WRITE,
                                                MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    EXPECT(outcome != MAP_FAILED);
    for (size_t turn = 0;; turn += turn ? stride : 1, tried++) {
        (void)fprintf(stderr, "call %zu: ", turn);
        pid_t child = child_start();
        if (child == 0) {
            countdown = turn;
            run_once(work, outcome);
            _exit(0);
        }
        int status = child_wait(child);
        EXPECT(turn || status == 0);
        if (turn == 0)
            clean = *outcome;
        const char *leaked = status ? NULL : leak(outcome, &clean);
        if (status || leaked) {
            (void)fprintf(stderr, "WRONG: status %d, leaked %s\n", status,
                          leaked ? leaked : "nothing");
            EXPECT(++wrong < 20);
        } else if (turn && !outcome->reached) {
            break;
        }
    }
    EXPECT_EQ(wrong, 0);
    (void)printf("%zu\n", tried - 1);
}
