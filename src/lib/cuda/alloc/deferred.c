#include "lib/cuda/alloc/deferred.h"

#include "lib/cuda/alloc/pool.h"
#include "lib/cuda/sync/capture.h"
#include "lib/cuda/sync/contexts.h"
#include "lib/cuda/sync/gate.h"

/* Mapping costs far more than a pool's allocation does, so this much is kept for reuse. */
#define KEPT_BYTES (512 * MIB)
enum { KEPT_COUNT = 256 };
/* The work that still uses them may be waiting for the thread that allocates. */
#define PATIENCE_NS UINT64_C(5000000000)

/* Oldest first. One without an event was freed during a capture, and needs a full wait. */
static TAILQ_HEAD(queue, allocation) queue = TAILQ_HEAD_INITIALIZER(queue);
static size_t queued_bytes;
static atomic_size_t queued;

static void enqueue(struct allocation *allocation, CUevent event)
{
    allocation->freed = true;
    allocation->event = event;
    TAILQ_INSERT_TAIL(&queue, allocation, link);
    queued_bytes += allocation->size;
    queued++;
}

static struct allocation *dequeue(struct allocation *allocation)
{
    TAILQ_REMOVE(&queue, allocation, link);
    queued_bytes -= allocation->size;
    queued--;
    if (allocation->event)
        (void)DRIVER_INSIST(cu.cuEventDestroy_v2(allocation->event));
    allocation->event = NULL;
    allocation->freed = false;
    return allocation;
}

/* Under the contexts lock of `cards`. It drops the heap lock while it waits. */
static CUresult wait_and_destroy(struct allocation *allocation, card_set cards)
{
    heap_unlock();
    CUresult rc = contexts_wait(cards);
    heap_lock();
    if (rc == CUDA_SUCCESS)
        allocation_destroy(allocation);
    return rc;
}

static bool is_unwanted(const struct allocation *allocation, enum collection collection)
{
    bool surplus = queued_bytes > KEPT_BYTES || queued > KEPT_COUNT;
    /* These wait for the whole card, which may be waiting for a program that asked for less. */
    bool waits = !allocation->event || allocation->mapping->block->spillway == SPILLWAY_PINNED;

    if (collection == COLLECT_IDLE || (surplus && allocation->event))
        return true;
    return collection >= (waits ? COLLECT_AFTER_FULL_WAIT : COLLECT_AFTER_WAIT) &&
           !(allocation->event && pool_keeps_memory(allocation->pool));
}

static bool collect(enum collection collection)
{
    bool any = false;

    for (struct allocation *next, *allocation = TAILQ_FIRST(&queue); allocation;
         allocation = next) {
        next = TAILQ_NEXT(allocation, link);
        bool unwanted = is_unwanted(allocation, collection);

        if (unwanted && !allocation->event) {
            if (wait_and_destroy(dequeue(allocation), allocation->mapping->visitors) !=
                CUDA_SUCCESS) {
                enqueue(allocation, NULL);
                break;
            }
            next = TAILQ_FIRST(&queue);
        } else if (unwanted && cu.cuEventQuery(allocation->event) == CUDA_SUCCESS) {
            allocation_destroy(dequeue(allocation));
        } else if (collection == COLLECT_SURPLUS && allocation->event) {
            break;
        } else {
            continue;
        }
        any = true;
    }
    return any;
}

bool freed_collect(enum collection collection)
{
    bool any = false;

    if (!queued)
        return false;
    card_set locked = contexts_lock_use(contexts_all_devices());
    if (!capture_any()) {
        heap_lock();
        any = collect(collection);
        heap_unlock();
    }
    contexts_unlock(locked);
    return any;
}

bool freed_await(void)
{
    uint64_t deadline = gate_now() + PATIENCE_NS;
    bool any = false;

    heap_unlock();
    do
        any |= freed_collect(COLLECT_IDLE);
    while (queued && !capture_any() && gate_pause(deadline));
    heap_lock();
    return any;
}

bool freed_any(void)
{
    return queued != 0;
}

bool freed_reuse(CUcontext context, const struct request *request, CUdeviceptr *out)
{
    size_t size = slab_rounded(request->bytes);
    struct allocation *allocation = TAILQ_LAST(&queue, queue);

    for (int seen = 0; allocation && seen < KEPT_COUNT; seen++) {
        if (allocation->event && allocation->context == context &&
            slab_rounded(allocation->size) == size && !allocation->mapping->block->chunks->pinned &&
            cu.cuStreamWaitEvent(request->stream, allocation->event, 0) == CUDA_SUCCESS) {
            dequeue(allocation);
            allocation->size = request->bytes;
            allocation->pool = request->pool;
            allocation->id = heap_new_id();
            allocation_register(allocation);
            *out = allocation->addr;
            return true;
        }
        allocation = TAILQ_PREV(allocation, queue, link);
    }
    return false;
}

void freed_sweep(CUcontext context)
{
    for (struct allocation *next, *allocation = TAILQ_FIRST(&queue); allocation;
         allocation = next) {
        next = TAILQ_NEXT(allocation, link);
        if (allocation_ends_with(allocation, context)) {
            allocation->event = NULL; /* it went with the context */
            allocation_destroy(dequeue(allocation));
        }
    }
}

/* Frees one of ours. Programs count on cuMemFree's wait, and unmapping has none. */
static CUresult free_waiting(struct allocation *allocation, card_set cards)
{
    if (capture_any()) {
        enqueue(allocation, NULL);
        return CUDA_SUCCESS;
    }

    /* A capture can still begin on another card. */
    unsigned mode = capture_relax();
    CUresult rc = wait_and_destroy(allocation, cards);
    capture_restore(mode);
    return rc;
}

static CUresult free_in_order(struct allocation *allocation, card_set cards, CUstream stream)
{
    CUcontext context;
    CUevent event;
    struct visit visit;

    /* As the driver answers: a graph can free only what a graph allocated. */
    if (capture_includes(stream))
        return CUDA_ERROR_INVALID_VALUE;

    CUresult rc = cu.cuStreamGetCtx(stream, &context);
    if (rc != CUDA_SUCCESS)
        return rc;
    /* Our records tie the event to the allocation's own context. */
    if (context != allocation->context)
        return free_waiting(allocation, cards);

    rc = contexts_enter_this(context, &visit);
    if (rc == CUDA_SUCCESS)
        rc = cu.cuEventCreate(&event, CU_EVENT_DISABLE_TIMING);
    if (rc == CUDA_SUCCESS) {
        rc = cu.cuEventRecord(event, stream);
        if (rc == CUDA_SUCCESS)
            enqueue(allocation, event);
        else
            (void)DRIVER_INSIST(cu.cuEventDestroy_v2(event));
    }
    contexts_leave(&visit);
    return rc;
}

static CUresult free_any(CUdeviceptr addr, bool ordered, CUstream stream)
{
    heap_lock();
    struct allocation *allocation = allocation_starting(addr);
    card_set cards = allocation && allocation->mapping ? allocation->mapping->visitors : 0;
    CUresult rc;

    if (cards) {
        heap_unlock();
        contexts_lock_use(cards);
        heap_lock();
    }
    /* It leaves the register first: once freed, its address can go to another thread. */
    allocation = allocation_take(addr);
    if (allocation && allocation->mapping) {
        rc = ordered ? free_in_order(allocation, cards, stream) : free_waiting(allocation, cards);
    } else if (!allocation && mapping_at(addr)) {
        rc = CUDA_ERROR_INVALID_VALUE;
    } else {
        heap_unlock();
        rc = ordered ? cu.cuMemFreeAsync(addr, stream) : cu.cuMemFree_v2(addr);
        heap_lock();
        if (allocation && rc == CUDA_SUCCESS)
            allocation_destroy(allocation);
    }
    if (allocation && rc != CUDA_SUCCESS)
        allocation_register(allocation);
    heap_unlock();
    contexts_unlock(cards);
    return rc;
}

CUresult heap_free(CUdeviceptr addr)
{
    CUresult rc = free_any(addr, false, NULL);

    if (rc == CUDA_SUCCESS)
        heap_after_wait(true);
    return rc;
}

CUresult heap_free_ordered(CUdeviceptr addr, CUstream stream)
{
    return free_any(addr, true, stream);
}
