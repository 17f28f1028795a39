#include "lib/cuda/sync/streams.h"

#include <stdlib.h>

#include "base/hash_map.h"
#include "base/lock.h"
#include "base/system.h"
#include "lib/cuda/sync/capture.h"
#include "lib/cuda/sync/contexts.h"

enum { LEGACY_IDENTITY = 1 };

struct stream {
    CUcontext context;
    uint64_t identity;
};

static struct lock lock = LOCK_WITH_RANK(RANK_STREAMS);
static struct map streams;
static _Atomic uint64_t last_identity = LEGACY_IDENTITY;

static void add(CUstream handle, CUcontext context)
{
    struct stream *stream = allocate(sizeof *stream);

    *stream = (struct stream){context, ++last_identity};
    free(map_remove(&streams, (uintptr_t)handle));
    map_put(&streams, (uintptr_t)handle, stream);
}

void streams_created(CUstream stream)
{
    CUcontext context = contexts_current();

    lock_take(&lock);
    add(stream, context);
    lock_drop(&lock);
}

void streams_destroying(CUstream stream)
{
    lock_take(&lock);
    free(map_remove(&streams, (uintptr_t)stream));
    lock_drop(&lock);
}

void streams_context_ended(CUcontext context)
{
    lock_take(&lock);
    for (size_t i = 0; i < streams.capacity;) {
        const struct stream *stream = streams.slots[i].value;

        if (stream && stream->context == context)
            free(map_remove(&streams, streams.slots[i].key));
        else
            i++;
    }
    lock_drop(&lock);
}

uint64_t streams_identity(CUstream stream)
{
    static _Thread_local uint64_t per_thread;

    if (!stream || stream == CU_STREAM_LEGACY)
        return LEGACY_IDENTITY;
    if (stream == CU_STREAM_PER_THREAD)
        return per_thread ? per_thread : (per_thread = ++last_identity);

    lock_take(&lock);
    if (!map_get(&streams, (uintptr_t)stream))
        add(stream, NULL); /* made by a call that we do not hook */
    uint64_t identity = ((const struct stream *)map_get(&streams, (uintptr_t)stream))->identity;
    lock_drop(&lock);
    return identity;
}

bool streams_look_idle(void)
{
    CUcontext context = contexts_current();

    if (!capture_lock_out())
        return false;
    bool idle = cu.cuStreamQuery(CU_STREAM_LEGACY) == CUDA_SUCCESS;
    idle &= cu.cuStreamQuery(CU_STREAM_PER_THREAD) == CUDA_SUCCESS;
    lock_take(&lock);
    for (size_t i = 0; i < streams.capacity; i++) {
        const struct stream *stream = streams.slots[i].value;

        if (stream && stream->context == context)
            idle &= cu.cuStreamQuery((CUstream)streams.slots[i].key) == CUDA_SUCCESS;
    }
    lock_drop(&lock);
    capture_let_in();
    return idle;
}
