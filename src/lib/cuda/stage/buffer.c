#include "lib/cuda/stage/buffer.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/size.h"
#include "lib/cuda/alloc/heap.h"
#include "lib/cuda/sync/capture.h"
#include "lib/cuda/sync/gate.h"

#define SLOT (4 * MIB)
/* Many jobs never need more than this first segment. */
#define SMALL_SEGMENT (32 * MIB)
enum { SLOTS = (SMALL_SEGMENT + BUFFER_LARGEST) / SLOT };
/* A later segment takes this part of the card at once, since there may be no room for a third. */
enum { CARD_SHARE = 16 };
#define LEFT_FREE (128 * MIB)
/* After a failure to grow, this many products make do with what there is. */
enum { GROWTH_PAUSE = 256 };
#define LEND_TIMEOUT_NS 1000000000

/* The last work that used some slots. */
struct guard {
    CUevent event;
    uintptr_t stream;
    uint64_t serial;
    unsigned slots;
    bool open; /* Still being submitted, so the event does not cover it yet. */
};

struct slot {
    CUdeviceptr addr;
    unsigned to_segment_end; /* counting this one */
    struct guard *guard;
};

struct buffer {
    CUcontext context;
    struct buffer *next;
    struct slot slots[SLOTS];
    unsigned slot_count;
    struct guard guards[SLOTS + 1];
    uint64_t longest, serial;
    unsigned pause;
    bool growing;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct buffer *buffers;

static uint64_t slots_for(uint64_t bytes)
{
    return (bytes + SLOT - 1) / SLOT;
}

static struct buffer **link_to(CUcontext context)
{
    struct buffer **link = &buffers;
    while (*link && (*link)->context != context)
        link = &(*link)->next;
    return link;
}

struct buffer *buffer_of(CUcontext context)
{
    pthread_mutex_lock(&lock);
    struct buffer **link = link_to(context);
    if (!*link && (*link = calloc(1, sizeof **link)))
        (*link)->context = context;
    struct buffer *buffer = *link;
    pthread_mutex_unlock(&lock);
    return buffer;
}

void buffer_forget(CUcontext context)
{
    pthread_mutex_lock(&lock);
    struct buffer **link = link_to(context), *buffer = *link;
    if (buffer)
        *link = buffer->next;
    pthread_mutex_unlock(&lock);
    free(buffer);
}

static uint64_t growth_room(const struct buffer *buffer)
{
    return buffer->pause ? 0 : smaller((SLOTS - buffer->slot_count) * SLOT, BUFFER_LARGEST);
}

uint64_t buffer_limit(struct buffer *buffer)
{
    pthread_mutex_lock(&lock);
    uint64_t limit = larger(buffer->longest, growth_room(buffer));
    pthread_mutex_unlock(&lock);
    return limit;
}

static uint64_t generous_size(uint64_t needed, CUdevice device)
{
    size_t card = 0;
    if (needed > SMALL_SEGMENT && cu.cuDeviceTotalMem_v2(&card, device) != CUDA_SUCCESS)
        card = 0;
    return larger(larger(needed, SMALL_SEGMENT), card / CARD_SHARE / SLOT * SLOT);
}

/* Staging is only for speed, so it must never take what the driver or another process needs. */
static bool card_can_spare(uint64_t bytes, CUdevice device)
{
    size_t free_bytes, total;
    for (unsigned attempt = 0; cu.cuMemGetInfo_v2(&free_bytes, &total) == CUDA_SUCCESS; attempt++) {
        if (free_bytes >= bytes + LEFT_FREE)
            return true;
        if (!heap_make_room(device, attempt))
            break;
    }
    return false;
}

/* Between `needed` and `room` bytes, or 0. */
static uint64_t allocate_segment(uint64_t needed, uint64_t room, CUdeviceptr *out)
{
    CUdevice device;
    if (cu.cuCtxGetDevice(&device) != CUDA_SUCCESS)
        return 0;
    unsigned mode = capture_relax();
    uint64_t bytes = smaller(generous_size(needed, device), room);
    while (bytes &&
           !(card_can_spare(bytes, device) && heap_alloc_private(bytes, out) == CUDA_SUCCESS))
        bytes = bytes > needed ? larger(needed, bytes / 2 / SLOT * SLOT) : 0;
    capture_restore(mode);
    return bytes;
}

uint64_t buffer_grow(struct buffer *buffer, uint64_t bytes)
{
    uint64_t needed = slots_for(bytes) * SLOT;
    pthread_mutex_lock(&lock);
    uint64_t room = growth_room(buffer);
    if (buffer->pause) {
        buffer->pause--;
    } else if (needed > buffer->longest && needed <= room && !buffer->growing) {
        buffer->growing = true;
        pthread_mutex_unlock(&lock);
        CUdeviceptr addr = 0;
        uint64_t got = allocate_segment(needed, room, &addr);
        pthread_mutex_lock(&lock);
        buffer->growing = false;
        buffer->pause = got ? 0 : GROWTH_PAUSE;
        buffer->longest = larger(buffer->longest, got);
        for (uint64_t at = 0; at < got; at += SLOT)
            buffer->slots[buffer->slot_count++] = (struct slot){addr + at, (got - at) / SLOT, NULL};
    }
    uint64_t longest = buffer->longest;
    pthread_mutex_unlock(&lock);
    return longest;
}

/* Only a hint: a destroyed stream's handle can come back as another stream. */
static uintptr_t stream_identity(CUstream stream)
{
    return stream == CU_STREAM_PER_THREAD ? (uintptr_t)pthread_self() : (uintptr_t)stream;
}

/* The run of slots that holds a stream up least: its own or unused ones, else those that other
 * streams used longest ago. Null if each run is being lent to another thread. */
static struct slot *best_run(struct buffer *buffer, unsigned count, uintptr_t stream)
{
    struct slot *best = NULL;
    uint64_t best_wait = UINT64_MAX;
    for (unsigned first = 0; first < buffer->slot_count && best_wait; first++) {
        struct slot *run = &buffer->slots[first];
        uint64_t wait = run->to_segment_end < count ? UINT64_MAX : 0;
        for (unsigned i = 0; i < count && wait < best_wait; i++) {
            const struct guard *guard = run[i].guard;
            if (guard && guard->open)
                wait = UINT64_MAX;
            else if (guard && guard->stream != stream)
                wait = larger(wait, guard->serial);
        }
        if (wait < best_wait) {
            best = run;
            best_wait = wait;
        }
    }
    return best;
}

/* There is one more guard than slots, so one is always spare. */
static struct guard *spare_guard(struct buffer *buffer)
{
    struct guard *guard = buffer->guards;
    while (guard->slots)
        guard++;
    if (!guard->event && cu.cuEventCreate(&guard->event, CU_EVENT_DISABLE_TIMING) != CUDA_SUCCESS) {
        guard->event = NULL;
        return NULL;
    }
    return guard;
}

static struct guard *take_run(struct buffer *buffer, struct slot *run, unsigned count,
                              CUstream stream)
{
    struct guard *guard = spare_guard(buffer);
    if (!guard)
        return NULL;
    for (unsigned i = 0; i < count; i++) {
        const struct guard *last = run[i].guard;
        if (last && (i == 0 || last != run[i - 1].guard) &&
            cu.cuStreamWaitEvent(stream, last->event, 0) != CUDA_SUCCESS)
            return NULL;
    }
    for (unsigned i = 0; i < count; i++) {
        if (run[i].guard)
            run[i].guard->slots--;
        run[i].guard = guard;
    }
    *guard = (struct guard){guard->event, stream_identity(stream), ++buffer->serial, count, true};
    return guard;
}

bool buffer_lend(struct buffer *buffer, uint64_t bytes, CUstream stream, struct lease *out)
{
    unsigned count = slots_for(bytes);
    uint64_t deadline = gate_now() + LEND_TIMEOUT_NS;
    struct slot *run;
    do {
        pthread_mutex_lock(&lock);
        run = best_run(buffer, count, stream_identity(stream));
        if (run)
            *out = (struct lease){run->addr, buffer, take_run(buffer, run, count, stream)};
        pthread_mutex_unlock(&lock);
    } while (!run && gate_pause(deadline));
    return run && out->guard;
}

void buffer_return(const struct lease *lease, CUstream stream)
{
    bool guarded = DRIVER_INSIST(cu.cuEventRecord(lease->guard->event, stream)) == CUDA_SUCCESS;
    if (!guarded)
        guarded = cu.cuStreamSynchronize(stream) == CUDA_SUCCESS;

    pthread_mutex_lock(&lock);
    lease->guard->open = false;
    if (!guarded) {
        /* Nothing can tell when these slots are free again, so stop lending for good. */
        for (unsigned i = 0; i < SLOTS; i++)
            lease->buffer->slots[i].to_segment_end = 0;
        lease->buffer->slot_count = SLOTS;
        lease->buffer->longest = 0;
    }
    pthread_mutex_unlock(&lock);
}
