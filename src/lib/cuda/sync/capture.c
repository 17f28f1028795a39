#include "lib/cuda/sync/capture.h"

#include <pthread.h>
#include <stdlib.h>

#include "lib/cuda/store/internal.h"
#include "lib/cuda/sync/contexts.h"

struct capture {
    LIST_ENTRY(capture) link;
    CUstream stream;
    CUcontext context;
    pthread_t thread; /* tells the per-thread streams apart, which share one handle */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, capture) captures;
static atomic_uint count;
static atomic_bool ever;

bool capture_any(void)
{
    return count != 0;
}

bool capture_ever(void)
{
    return ever;
}

bool capture_includes(CUstream stream)
{
    unsigned status;

    /* An error means that the legacy stream would join a capture, or that we cannot tell. */
    return capture_any() && (cu.cuStreamIsCapturing(stream, &status) != CUDA_SUCCESS ||
                             status != CU_STREAM_CAPTURE_STATUS_NONE);
}

void capture_began(CUstream stream)
{
    struct capture *capture = allocate(sizeof *capture);

    capture->stream = stream;
    capture->thread = pthread_self();
    capture->context = contexts_of_stream(stream);
    pthread_mutex_lock(&lock);
    LIST_INSERT_HEAD(&captures, capture, link);
    count++;
    ever = true;
    pthread_mutex_unlock(&lock);
}

/* Forgets the captures of a stream, or else of a context. */
static void forget(CUstream stream, CUcontext context)
{
    pthread_mutex_lock(&lock);
    for (struct capture *next, *capture = LIST_FIRST(&captures); capture; capture = next) {
        next = LIST_NEXT(capture, link);
        bool same_stream =
            capture->stream == stream &&
            (stream != CU_STREAM_PER_THREAD || pthread_equal(capture->thread, pthread_self()));
        if (context ? capture->context == context : same_stream) {
            LIST_REMOVE(capture, link);
            free(capture);
            count--;
        }
    }
    pthread_mutex_unlock(&lock);
}

void capture_ended(CUstream stream)
{
    forget(stream, NULL);
}

void capture_context_ended(CUcontext context)
{
    forget(NULL, context);
}

unsigned capture_relax(void)
{
    unsigned mode = CU_STREAM_CAPTURE_MODE_RELAXED;

    (void)DRIVER_INSIST(cu.cuThreadExchangeStreamCaptureMode(&mode));
    return mode;
}

void capture_restore(unsigned mode)
{
    (void)DRIVER_INSIST(cu.cuThreadExchangeStreamCaptureMode(&mode));
}
