/* One of several programs on a card. It takes a command on each line of its input, and answers each
 * with a number: the driver's result, unless the command is a question.
 *
 *     start            creates the context
 *     hold MIB         allocates that much more
 *     cache MIB        leaves that much idle in the default pool
 *     work, rest       from now on uses all that it holds between commands, or makes no CUDA call
 *     local, array MIB needs memory that only VRAM will do for
 *     capture, block   begins a capture, or launches a kernel that waits for the host
 *     carry_on         ends both
 *     check            checks all that it holds
 *     fork             leaves a child that only sleeps, and answers with its pid
 *     time             microseconds that one pass over all that it holds takes on the GPU
 *     free             MiB that the driver calls free
 *     spilled, moves   MiB that it has in RAM, and unmaps so far. These make no CUDA call */
#include <poll.h>

#include "scenarios.h"

enum { PIECE = 64 << 20, STEP_MS = 20 };

static struct buffer held[2048], word;
static size_t held_count;
static CUstream stream, capturing;
static struct latch latch;
static bool working;

static CUresult start(void)
{
    CUcontext context;

    CU(cuInit(0));
    CUresult result = cuDevicePrimaryCtxRetain(&context, 0);
    if (result == CUDA_SUCCESS) {
        gpu_start(0);
        stream = gpu_stream();
        word = buffer_new(4);
        CU(launch_read(word.at, 4, stream));
    }
    return result;
}

static CUresult hold(size_t bytes)
{
    for (size_t done = 0; done < bytes; done += PIECE) {
        CUdeviceptr at;
        CUresult result = cuMemAlloc(&at, PIECE);
        if (result != CUDA_SUCCESS)
            return result;
        EXPECT(held_count < COUNT(held));
        held[held_count++] = buffer_at(at, PIECE);
    }
    return CUDA_SUCCESS;
}

static CUresult cache(size_t bytes)
{
    CUmemoryPool pool;
    CUdeviceptr at;

    CU(cuDeviceGetDefaultMemPool(&pool, 0));
    CU(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &(cuuint64_t){UINT64_MAX}));
    CU(cuMemAllocAsync(&at, bytes, stream));
    CU(cuMemFreeAsync(at, stream));
    return cuStreamSynchronize(stream);
}

static void read_all(void)
{
    for (size_t i = 0; i < held_count; i++)
        CU(launch_read(held[i].at, PIECE, stream));
}

static size_t time_a_pass(void)
{
    CUevent marks[2];
    float milliseconds;

    for (int i = 0; i < 2; i++)
        CU(cuEventCreate(&marks[i], 0));
    CU(cuEventRecord(marks[0], stream));
    read_all();
    CU(cuEventRecord(marks[1], stream));
    CU(cuEventSynchronize(marks[1]));
    CU(cuEventElapsedTime(&milliseconds, marks[0], marks[1]));
    for (int i = 0; i < 2; i++)
        CU(cuEventDestroy(marks[i]));
    return (size_t)(milliseconds * 1000);
}

/* The step ends with a write in flight, which a move on another process's behalf must not lose. */
static void step(void)
{
    static size_t steps;

    read_all();
    CU(cuStreamSynchronize(stream));
    if (held_count > 1 && ++steps % 4 == 0) {
        size_t i = steps / 4 % held_count;
        buffer_add(&held[i], &held[(i + 1) % held_count], stream);
    }
}

static void check(void)
{
    CU(cuStreamSynchronize(stream));
    buffer_check(&word);
    for (size_t i = 0; i < held_count; i++)
        buffer_check(&held[i]);
    overspill_check();
}

static CUresult need_local_memory(void)
{
    CUresult result = launch_one_thread("big_local", stream, (void *[]){&word.at});

    word.first += result == CUDA_SUCCESS;
    return result;
}

static CUresult create_array(size_t mib)
{
    CUDA_ARRAY3D_DESCRIPTOR shape = {512, 512, mib, CU_AD_FORMAT_FLOAT, 1, 0};
    CUarray array;

    return cuArray3DCreate(&array, &shape);
}

static void carry_on(void)
{
    CUgraph graph;

    if (latch.word)
        latch_open(latch);
    if (capturing)
        CU(cuStreamEndCapture(capturing, &graph));
    capturing = NULL;
}

static pid_t leave_child(void)
{
    pid_t child = child_start();

    if (child == 0) {
        sleep(120);
        _exit(0);
    }
    return child;
}

static size_t obey(const char *command, size_t number)
{
    if (is(command, "start"))
        return start();
    if (is(command, "hold"))
        return hold(number * MIB);
    if (is(command, "cache"))
        return cache(number * MIB);
    if (is(command, "local"))
        return need_local_memory();
    if (is(command, "array"))
        return create_array(number);
    if (is(command, "capture"))
        return cuStreamBeginCapture(capturing = gpu_stream(), CU_STREAM_CAPTURE_MODE_GLOBAL);
    if (is(command, "fork"))
        return leave_child();
    if (is(command, "time"))
        return time_a_pass();
    if (is(command, "free"))
        return gpu_free_bytes() / MIB;
    if (is(command, "spilled"))
        return simulator_stats().host_bytes / MIB;
    if (is(command, "moves"))
        return simulator_calls("cuMemUnmap");

    if (is(command, "work") || is(command, "rest"))
        working = is(command, "work");
    else if (is(command, "block"))
        latch = gpu_block(stream);
    else if (is(command, "carry_on"))
        carry_on();
    else if (is(command, "check"))
        check();
    else
        FAIL("no command is called %s", command);
    return 0;
}

SCENARIO(tenant)
{
    char line[80];

    (void)setvbuf(stdin, NULL, _IONBF, 0); /* Or poll would miss what a buffer holds. */
    for (double due = 0;;) {
        if (working && seconds_now() >= due) {
            step();
            due = seconds_now() + STEP_MS / 1e3;
        }
        if (poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, working ? STEP_MS : -1) <= 0)
            continue;
        if (!fgets(line, sizeof line, stdin))
            break;
        size_t length = strcspn(line, " \n"), number = strtoull(line + length, NULL, 10);
        line[length] = '\0';
        (void)printf("%zu\n", obey(line, number));
    }
    if (stream) {
        carry_on();
        check();
    }
}
