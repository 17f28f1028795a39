#include "lib/pure/ring.h"

#include <assert.h>
#include <stddef.h>

#include "base/size.h"

/* More than one pass asks for. */
enum { PASS_LENGTH = 1 << 16 };

static uint64_t slots_for(const struct ring *ring, struct extent extent)
{
    return (extent.start % RING_ALIGNMENT + extent.bytes + ring->slot_bytes - 1) / ring->slot_bytes;
}

#define EACH_SLOT(slot, ring, copy)                                                       \
    for (size_t slot = (copy) - (ring)->copies, end = slot + slots_for(ring, (copy)->of); \
         slot < end; slot++)

void ring_start_pass(struct ring *ring)
{
    assert(ring->slot_bytes && ring->slot_bytes % RING_ALIGNMENT == 0);
    ring->pass += PASS_LENGTH;
    ring->asked = 0;
}

void ring_drop(struct ring *ring, struct ring_copy *copy)
{
    EACH_SLOT(slot, ring, copy)
    ring->owners[slot] = NULL;
    *copy = (struct ring_copy){0};
}

static struct ring_copy *find(struct ring *ring, struct extent extent)
{
    for (struct ring_copy *copy = ring->copies; copy < ring->copies + RING_SLOTS; copy++)
        if (extent_equals(copy->of, extent))
            return copy;
    return NULL;
}

/* The run whose most wanted copy is wanted least, or RING_SLOTS if this pass wants some of each. */
static size_t cheapest_run(const struct ring *ring, uint64_t count)
{
    uint64_t least = ring->pass;
    size_t best = RING_SLOTS;

    for (size_t first = 0; first + count <= RING_SLOTS && least; first++) {
        uint64_t cost = 0;
        size_t slot = first;

        for (; slot < first + count && cost < least; slot++)
            cost = larger(cost, ring->owners[slot] ? ring->owners[slot]->wanted : 0);
        if (cost < least) {
            least = cost;
            best = first;
        } else {
            first = slot - 1; /* No run with that slot in it can be better. */
        }
    }
    return best;
}

static struct ring_copy *add(struct ring *ring, struct extent extent)
{
    uint64_t count = slots_for(ring, extent);
    size_t first = cheapest_run(ring, count);
    if (first == RING_SLOTS)
        return NULL;

    struct ring_copy *copy = &ring->copies[first];
    for (size_t slot = first; slot < first + count; slot++)
        if (ring->owners[slot])
            ring_drop(ring, ring->owners[slot]);
    copy->of = extent;
    copy->offset = first * ring->slot_bytes + extent.start % RING_ALIGNMENT;
    EACH_SLOT(slot, ring, copy)
    ring->owners[slot] = copy;
    return copy;
}

struct ring_copy *ring_want(struct ring *ring, struct extent extent)
{
    assert(extent.bytes && ring->pass && ring->asked < PASS_LENGTH - 1);
    struct ring_copy *copy = find(ring, extent);

    if (!copy)
        copy = add(ring, extent);
    if (copy)
        copy->wanted = larger(copy->wanted, ring->pass + PASS_LENGTH - ++ring->asked);
    return copy;
}

static struct ring_work later(struct ring_work one, struct ring_work other)
{
    return (struct ring_work){larger(one.product, other.product), larger(one.fetch, other.fetch)};
}

struct ring_work ring_last_work(const struct ring *ring, const struct ring_copy *copy)
{
    struct ring_work last = {0};

    EACH_SLOT(slot, ring, copy)
    last = later(last, ring->work[slot]);
    return last;
}

void ring_note_work(struct ring *ring, const struct ring_copy *copy, struct ring_work work)
{
    EACH_SLOT(slot, ring, copy)
    ring->work[slot] = later(ring->work[slot], work);
}
