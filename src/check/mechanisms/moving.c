/* Memory that moves between VRAM and RAM under work of several kinds. These run under overspill. */
#include <pthread.h>
#include <stdio.h>

#include "base/size.h"
#include "check/common/buffer.h"
#include "check/common/gpu.h"
#include "check/common/scenario.h"
#include "check/mechanisms/figures.h"

#define BYTES (4 * MIB)

enum { MOST_ROUNDS = 2000, ROUNDS_AFTER = 4, SECONDS = 3 };

struct work {
    CUcontext context;
    CUstream stream;
    CUgraphExec graph; /* if there is one, it does the addition */
    struct buffer sum, term;
};

static struct work work_new(CUcontext context)
{
    struct work work = {context, gpu_stream(), .sum = buffer_new(BYTES)};

    work.term = buffer_new(BYTES);
    return work;
}

static void add_once(struct work *work)
{
    if (work->graph) {
        CU(cuGraphLaunch(work->graph, work->stream));
        work->sum.first += work->term.first;
        work->sum.step += work->term.step;
    } else {
        buffer_add(&work->sum, &work->term, work->stream);
    }
    CU(cuStreamSynchronize(work->stream));
}

/* The work's buffers have spilled, so using them makes them change places with idle memory. */
static void *add_until_moved(void *argument)
{
    struct work *work = argument;
    double deadline = seconds_now() + SECONDS;

    CU(cuCtxPushCurrent(work->context));
    for (int i = 0; i < MOST_ROUNDS && !figure("migrated_bytes") && seconds_now() < deadline; i++)
        add_once(work);
    for (int i = 0; i < ROUNDS_AFTER; i++)
        add_once(work);
    buffer_check(&work->sum);
    return NULL;
}

/* move alone|graph|threads */
SCENARIO(move)
{
    const char *how = next_word();
    CUcontext context = gpu_start(0);
    struct buffer idle[CHECK_VRAM / BYTES];
    pthread_t thread;

    for (size_t i = 0; i < CHECK_VRAM / BYTES; i++)
        idle[i] = buffer_new(BYTES);
    struct work work = work_new(context), other = work_new(context);
    require_migration();
    if (is(how, "graph")) {
        CU(cuStreamBeginCapture(work.stream, CAPTURE_MODE_GLOBAL));
        CU(launch_add(work.sum.at, work.term.at, BYTES, work.stream));
        work.graph = gpu_end_capture(work.stream);
    }
    bool threaded = is(how, "threads");
    if (threaded && pthread_create(&thread, NULL, add_until_moved, &other) != 0)
        fail("a thread could not be started");
    add_until_moved(&work);
    if (threaded)
        pthread_join(thread, NULL);
    for (size_t i = 0; i < CHECK_VRAM / BYTES; i++)
        buffer_check(&idle[i]);
    (void)printf("right, with %.1f MiB moved\n", figure_required("migrated_bytes"));
}
