/* Threads that launch, copy, allocate, free, ask, capture and fork, while another keeps changing
 * what is hot. Runs under --vram 64M. */
#include <stdatomic.h>

#include "scenarios.h"

static CUcontext context;
static CUdeviceptr moving;
static atomic_bool finished;

struct worker {
    CUstream stream;
    struct buffer sum, term;
    void (*step)(struct worker *worker);
    pthread_t thread;
};

static void launch_step(struct worker *worker)
{
    buffer_add(&worker->sum, &worker->term, worker->stream);
    CU(cuStreamSynchronize(worker->stream));
}

static void copy_step(struct worker *worker)
{
    worker->term = buffer_at(worker->term.at, worker->term.bytes);
    CU(cuMemcpyDtoDAsync(worker->sum.at, worker->term.at, worker->sum.bytes, worker->stream));
    CU(cuStreamSynchronize(worker->stream));
    worker->sum.first = worker->term.first;
    worker->sum.step = worker->term.step;
    buffer_check(&worker->sum);
}

static void allocate_step(struct worker *worker)
{
    struct buffer large = buffer_new(worker->sum.bytes), small = buffer_new(4000);

    buffer_add(&worker->sum, &large, worker->stream);
    CU(cuStreamSynchronize(worker->stream));
    buffer_free(&small);
    buffer_free(&large);
}

static void ordered_step(struct worker *worker)
{
    CUdeviceptr at;

    CU(cuMemAllocAsync(&at, worker->sum.bytes, worker->stream));
    CU(cuMemcpyDtoDAsync(at, worker->term.at, worker->sum.bytes, worker->stream));
    CU(launch_add(worker->sum.at, at, worker->sum.bytes, worker->stream));
    buffer_added(&worker->sum, &worker->term);
    CU(cuMemFreeAsync(at, worker->stream));
    CU(cuStreamSynchronize(worker->stream));
}

static void own_handle_step(struct worker *worker)
{
    CUdeviceptr at;

    CU(vmm_alloc(&at, worker->sum.bytes, 2 * MIB));
    struct buffer own = buffer_at(at, worker->sum.bytes);
    buffer_add(&worker->sum, &own, worker->stream);
    CU(cuStreamSynchronize(worker->stream));
    vmm_free(at, own.bytes);
}

/* Triton asks this of every argument, and must never find a hole. */
static void query_step(struct worker *worker)
{
    CUdeviceptr answer;

    (void)worker;
    for (size_t offset = 0; offset < SEESAW_BYTES; offset += 4 * MIB) {
        CU(cuPointerGetAttribute(&answer, CU_POINTER_ATTRIBUTE_DEVICE_POINTER, moving + offset));
        EXPECT_EQ(answer, moving + offset);
    }
    gpu_free_bytes();
}

static void capture_step(struct worker *worker)
{
    CU(cuStreamBeginCapture(worker->stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    buffer_add(&worker->sum, &worker->term, worker->stream);
    CUgraphExec graph = gpu_end_capture(worker->stream);
    CU(cuGraphLaunch(graph, worker->stream));
    CU(cuStreamSynchronize(worker->stream));
    CU(cuGraphExecDestroy(graph));
}

/* The child must not wait for a lock that some other thread held at the fork. */
static void fork_step(struct worker *worker)
{
    pid_t child = child_start();

    if (child == 0)
        _exit(cuMemFree(worker->sum.at) == CUDA_ERROR_NOT_INITIALIZED ? 0 : EXIT_WRONG);
    EXPECT_EQ(child_wait(child), 0);
}

static void *work(void *argument)
{
    struct worker *worker = argument;

    CU(cuCtxSetCurrent(context));
    while (!atomic_load_explicit(&finished, memory_order_relaxed)) {
        worker->step(worker);
        usleep(200);
    }
    return NULL;
}

/* threads ALLOCATOR TURNS KIND...: one thread of each kind named. */
SCENARIO(threads)
{
    static const struct {
        const char *name;
        void (*step)(struct worker *worker);
    } kinds[] = {{"launch", launch_step},   {"copy", copy_step},      {"allocate", allocate_step},
                 {"ordered", ordered_step}, {"vmm", own_handle_step}, {"query", query_step},
                 {"capture", capture_step}, {"fork", fork_step}};
    struct worker workers[16];
    size_t count = 0;

    context = gpu_start(0);
    struct seesaw seesaw = seesaw_new(next_word());
    size_t turns = next_number();
    moving = seesaw.side[1].at;
    while (*words) {
        size_t i = 0;
        while (!next_is(kinds[i].name))
            if (++i == COUNT(kinds))
                FAIL("no kind of thread is called %s", *words);
        EXPECT(count < COUNT(workers));
        workers[count++] = (struct worker){gpu_stream(), buffer_new(4 * MIB), buffer_new(4 * MIB),
                                           .step = kinds[i].step};
    }
    EXPECT(count > 0);
    CUstream stream = gpu_stream();
    for (size_t i = 0; i < count; i++)
        workers[i].thread = thread_start(work, &workers[i]);

    for (size_t turn = 1; turn <= turns; turn++) {
        buffer_add(&seesaw.side[turn % 2], &seesaw.side[!(turn % 2)], stream);
        heat_up(&seesaw.side[turn % 2], stream);
        overspill_check();
        usleep(2000);
    }
    atomic_store(&finished, true);
    for (size_t i = 0; i < count; i++) {
        thread_join(workers[i].thread);
        buffer_free(&workers[i].sum);
        buffer_free(&workers[i].term);
    }
    seesaw_free(&seesaw);
}
