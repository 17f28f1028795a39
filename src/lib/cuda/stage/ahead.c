#include "lib/cuda/stage/ahead.h"

#include <stdlib.h>

#include "base/system.h"
#include "lib/cuda/alloc/alloc.h"
#include "lib/cuda/emulate/copy.h"
#include "lib/cuda/move/frozen.h"
#include "lib/cuda/stage/arrange.h"
#include "lib/cuda/stage/timeline.h"
#include "lib/cuda/store/range.h"
#include "lib/cuda/sync/capture.h"
#include "lib/cuda/sync/streams.h"
#include "lib/pure/ring.h"

/* The ring has to hold a layer's spilled weights while the next layer's arrive. But what it takes
 * from the card spills too. */
enum { CARD_SHARE = 16 };
#define SMALLEST_RING (32 * MIB)
#define LARGEST_RING (512 * MIB)
/* How many uses of the forecast are looked at. */
enum { HORIZON = 128 };
/* After a failure to make the ring, this many products do without. */
enum { CREATION_PAUSE = 256 };

struct ahead {
    struct card *card;
    CUdeviceptr addr;
    struct ring ring;
    struct forecast forecast;
    struct arrangement arrangement;
    struct timeline products, fetches;
    uint64_t served; /* the identity of the stream in `products` */
    bool full;       /* the last pass over the forecast ran out of room, and nothing has changed */
    bool broken;     /* the order of the two streams' work is no longer known */
    struct ring_copy *in_use[2];
    size_t used;
};

/* Whoever has set `busy` owns the rest. Nobody waits for it: they do without the ring. */
static struct place {
    atomic_flag busy;
    _Atomic(CUcontext) context;
    struct ahead *ahead;
    unsigned pause;
} places[MAX_CARDS];

static uint64_t ring_bytes(const struct ahead *ahead)
{
    return ahead->ring.slot_bytes * RING_SLOTS;
}

/* The memory, the stream and the events all go with the current context. */
static struct ahead *create(CUdevice device)
{
    heap_lock();
    struct card *card = card_if_used(device);
    bool possible = card && card->can_seal && card_migrates(card);
    size_t vram =
        possible ? card->bytes[TIER_VRAM] + smaller(ledger_vram_room(card->ledger), card->total)
                 : 0;
    heap_unlock();
    if (!possible)
        return NULL;

    size_t bytes = round_up(smaller(vram, card->total) / CARD_SHARE, CHUNK_BYTES);
    bytes = smaller(larger(bytes, SMALLEST_RING), LARGEST_RING);
    CUstream stream;
    if (capture_any() || cu.cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING) != CUDA_SUCCESS)
        return NULL;
    CUdeviceptr addr = heap_alloc_placed(bytes, TIER_VRAM);
    if (!addr) {
        (void)DRIVER_UNDO(cu.cuStreamDestroy_v2(stream));
        return NULL;
    }

    struct ahead *ahead = allocate(sizeof *ahead);
    ahead->card = card;
    ahead->addr = addr;
    ahead->ring.slot_bytes = bytes / RING_SLOTS;
    ahead->fetches.stream = stream;
    return ahead;
}

/* Fetches wait for the products of the stream that is served, and products for fetches. Another
 * stream must never be made to wait for that one, which may be waiting for it. */
static bool serve(struct ahead *ahead, CUstream stream)
{
    uint64_t identity = streams_identity(stream);

    if (ahead->broken || (identity != ahead->served && !timeline_is_done(&ahead->products)))
        return false;
    ahead->served = identity;
    ahead->products.stream = stream;
    return true;
}

struct ahead *ahead_begin(CUstream stream, bool may_create)
{
    CUdevice device = contexts_current_device();
    if (!card_bit(device) || atomic_flag_test_and_set(&places[device].busy))
        return NULL;

    struct place *place = &places[device];
    if (!place->context) {
        free(place->ahead);
        place->ahead = NULL;
    }
    if (!place->ahead && may_create && place->pause++ % CREATION_PAUSE == 0 &&
        (place->ahead = create(device)))
        place->context = contexts_current();
    if (!place->ahead || place->context != contexts_current() || !serve(place->ahead, stream)) {
        atomic_flag_clear(&place->busy);
        return NULL;
    }
    place->ahead->used = 0;
    ring_start_pass(&place->ahead->ring);
    return place->ahead;
}

void ahead_note_weight(struct ahead *ahead, struct extent weight)
{
    if (weight.bytes <= ring_bytes(ahead) / 2 && !forecast_note(&ahead->forecast, weight))
        ahead->full = false;
}

/* Later than every seal that there is now, and earlier than any other. */
static uint64_t moment(void)
{
    heap_lock();
    uint64_t id = heap_new_id();
    heap_unlock();
    return id;
}

#define EACH_PIECE(piece, at, extent)                                                          \
    struct frozen_piece piece;                                                                 \
    for (uint64_t at = 0; at < (extent).bytes &&                                               \
                          (piece = frozen_piece((extent).start + at, (extent).bytes - at), 1); \
         at += piece.bytes)

/* On the product's stream: copies each piece that was not sealed from before the copy was filled
 * until now. */
static bool complete(struct ahead *ahead, struct ring_copy *copy)
{
    CUstream stream = ahead->products.stream;
    uint64_t now = moment(), spilled = 0;

    if (!timeline_await(&ahead->fetches, ring_last_work(&ahead->ring, copy).fetch, stream))
        return false;
    EACH_PIECE(piece, at, copy->of)
    {
        if (piece.view && piece.since < copy->filled)
            continue;
        if (copy_pitched(ahead->addr + copy->offset + at, piece.bytes, copy->of.start + at,
                         piece.bytes, piece.bytes, 1, stream) != CUDA_SUCCESS)
            return false;
        spilled += range_spilled_bytes(copy->of.start + at, piece.bytes);
    }
    copy->filled = now;
    ledger_count(ahead->card->ledger, LEDGER_STAGED_BYTES, spilled);
    return true;
}

CUdeviceptr ahead_copy_of(struct ahead *ahead, struct extent input)
{
    struct ring_copy *copy =
        input.bytes <= ring_bytes(ahead) / 2 ? ring_want(&ahead->ring, input) : NULL;
    if (!copy)
        return 0;

    /* Even after a failure, part of it may be being written. */
    assert(ahead->used < sizeof ahead->in_use / sizeof *ahead->in_use);
    ahead->in_use[ahead->used++] = copy;
    ahead->full = false;
    return complete(ahead, copy) ? ahead->addr + copy->offset : 0;
}

static bool has_sealed_piece(struct extent weight)
{
    EACH_PIECE(piece, at, weight)
    if (piece.view)
        return true;
    return false;
}

/* On our stream: copies the sealed pieces of a new copy. Nothing can be writing those, so it waits
 * only for the products that last used its slots. */
static bool fetch(struct ahead *ahead, struct ring_copy *copy)
{
    CUstream stream = ahead->fetches.stream;
    uint64_t now = moment(), bytes = 0;
    bool whole =
        timeline_await(&ahead->products, ring_last_work(&ahead->ring, copy).product, stream);

    EACH_PIECE(piece, at, copy->of)
    {
        if (!piece.view || !whole)
            continue;
        whole = cu.cuMemcpyDtoDAsync_v2(ahead->addr + copy->offset + at, piece.view, piece.bytes,
                                        stream) == CUDA_SUCCESS;
        bytes += piece.bytes;
    }
    ahead->broken |= !timeline_mark(&ahead->fetches);
    ring_note_work(&ahead->ring, copy, (struct ring_work){.fetch = ahead->fetches.marks});
    if (whole) {
        copy->filled = now;
        ledger_count(ahead->card->ledger, LEDGER_PREFETCHED_BYTES, bytes);
    }
    return whole && !ahead->broken;
}

static void fetch_next(struct ahead *ahead)
{
    ring_start_pass(&ahead->ring);
    for (uint64_t skipped = 0; skipped < smaller(HORIZON, ahead->forecast.period); skipped++) {
        struct extent weight = forecast_next(&ahead->forecast, skipped);
        if (!has_sealed_piece(weight))
            continue;

        struct ring_copy *copy = ring_want(&ahead->ring, weight);
        ahead->full = !copy;
        if (!copy || (!copy->filled && !fetch(ahead, copy)))
            return;
    }
}

void ahead_end(struct ahead *ahead)
{
    if (ahead->used)
        ahead->broken |= !timeline_mark(&ahead->products);
    for (size_t i = 0; i < ahead->used; i++)
        ring_note_work(&ahead->ring, ahead->in_use[i],
                       (struct ring_work){.product = ahead->products.marks});
    if (!ahead->full && !ahead->broken && seal_any())
        fetch_next(ahead);
    atomic_flag_clear(&places[ahead->card->device].busy);
}

void ahead_tend(bool waiting)
{
    if (heap_settings.policy < POLICY_OVERLAP)
        return;
    for (struct place *place = places; place < places + MAX_CARDS; place++) {
        if (!place->context || atomic_flag_test_and_set(&place->busy))
            continue;

        struct ahead *ahead = place->ahead;
        if (ahead)
            arrange(&ahead->arrangement, ahead->card, &ahead->forecast, ring_bytes(ahead), waiting);
        atomic_flag_clear(&place->busy);
    }
    frozen_tend(waiting);
}

void ahead_context_ended(CUcontext context)
{
    for (struct place *place = places; place < places + MAX_CARDS; place++) {
        CUcontext ended = context;
        (void)atomic_compare_exchange_strong(&place->context, &ended, NULL);
    }
}
