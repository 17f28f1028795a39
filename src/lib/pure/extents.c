#include "lib/pure/extents.h"

#include <assert.h>
#include <search.h>
#include <stdlib.h>

#include "base/size.h"
#include "base/system.h"

/* Two that overlap count as equal, so a search for one byte finds the extent that holds it. */
static int compare(const void *left, const void *right)
{
    const struct extent *a = left, *b = right;

    return a->addr + a->size <= b->addr ? -1 : b->addr + b->size <= a->addr;
}

struct extent *extents_at(const struct extents *set, uint64_t addr)
{
    struct extent **found =
        tfind(&(struct extent){.addr = addr, .size = 1}, &set->by_address, compare);

    return found ? *found : NULL;
}

static struct extent *create(struct extents *set, uint64_t addr, uint64_t size,
                             struct release release)
{
    struct extent *extent = allocate(sizeof *extent);

    *extent = (struct extent){.addr = addr, .size = size, .release = release};
    struct extent **stored = tsearch(extent, &set->by_address, compare);
    if (!stored)
        out_of_ram();
    assert(size && *stored == extent);
    return extent;
}

static void destroy(struct extents *set, struct extent *extent)
{
    tdelete(extent, &set->by_address, compare);
    free(extent);
}

static unsigned bin_of(uint64_t size)
{
    return 63 - __builtin_clzll(size);
}

static void list(struct extents *set, struct extent *extent)
{
    LIST_INSERT_HEAD(&set->free_by_size[bin_of(extent->size)], extent, link);
    set->free_bytes += extent->size;
    set->unsettled_bytes += extent->release.lane ? extent->size : 0;
}

static void unlist(struct extents *set, struct extent *extent)
{
    LIST_REMOVE(extent, link);
    set->free_bytes -= extent->size;
    set->unsettled_bytes -= extent->release.lane ? extent->size : 0;
}

/* Settled space joins unsettled space and becomes unsettled. That way, where a program has one
 * stream, the addresses that it gets never depend on how far the GPU has come. */
static void absorb(struct extents *set, struct extent *extent, struct extent *neighbour)
{
    if (!neighbour ||
        !extent_is_free_for(neighbour,
                            extent->release.lane ? extent->release.lane : neighbour->release.lane))
        return;

    struct extent taken = *neighbour;
    unlist(set, neighbour);
    destroy(set, neighbour);
    if (taken.release.lane) {
        extent->busy_from = smaller(extent->busy_from, taken.busy_from);
        extent->busy_to = larger(extent->busy_to, taken.busy_to);
    }
    if (taken.release.serial > extent->release.serial)
        extent->release = taken.release;
    extent->addr = smaller(extent->addr, taken.addr);
    extent->size += taken.size;
}

void extents_give(struct extents *set, struct extent *extent, struct release release)
{
    assert(!release.lane == !release.serial);
    extent->owner = NULL;
    extent->release = release;
    extent->busy_from = release.lane ? extent->addr : UINT64_MAX;
    extent->busy_to = release.lane ? extent->addr + extent->size : 0;
    absorb(set, extent, extents_at(set, extent->addr - 1));
    absorb(set, extent, extents_at(set, extent->addr + extent->size));
    list(set, extent);
}

void extents_add(struct extents *set, uint64_t addr, uint64_t size)
{
    extents_give(set, create(set, addr, size, (struct release){0}), (struct release){0});
}

/* Cuts an unlisted extent down to its first `size` bytes, and lists the rest as free. */
static void cut(struct extents *set, struct extent *extent, uint64_t size)
{
    uint64_t rest = extent->size - size;

    extent->size = size;
    if (!rest)
        return;

    struct extent *after = create(set, extent->addr + size, rest, extent->release);
    after->busy_from = extent->busy_from;
    after->busy_to = extent->busy_to;
    list(set, after);
}

void extents_remove(struct extents *set, uint64_t addr, uint64_t size)
{
    struct extent *extent = extents_at(set, addr);

    assert(extent_is_free_for(extent, 0) && addr + size <= extent->addr + extent->size);
    unlist(set, extent);
    cut(set, extent, addr + size - extent->addr);
    if (extent->addr == addr) {
        destroy(set, extent);
    } else {
        extent->size -= size;
        list(set, extent);
    }
}

static bool is_better(const struct extent *extent, const struct extent *best)
{
    return !best || extent->size < best->size ||
           (extent->size == best->size && extent->addr < best->addr);
}

struct extent *extents_take(struct extents *set, uint64_t size, uint64_t lane, void *owner)
{
    struct extent *best = NULL, *extent;

    assert(size && owner);
    for (unsigned bin = bin_of(size); bin < COUNT(set->free_by_size) && !best; bin++)
        LIST_FOREACH (extent, &set->free_by_size[bin], link)
            if (extent->size >= size && extent_is_free_for(extent, lane) && is_better(extent, best))
                best = extent;
    if (!best)
        return NULL;
    unlist(set, best);
    cut(set, best, size);
    best->owner = owner;
    return best;
}

size_t extents_list_free(const struct extents *set, uint64_t least, struct extent **out)
{
    const struct extent *extent;
    size_t count = 0;

    for (unsigned bin = bin_of(least); bin < COUNT(set->free_by_size); bin++)
        LIST_FOREACH (extent, &set->free_by_size[bin], link)
            count++;
    *out = allocate((count + 1) * sizeof **out);
    count = 0;
    for (unsigned bin = bin_of(least); bin < COUNT(set->free_by_size); bin++)
        LIST_FOREACH (extent, &set->free_by_size[bin], link)
            if (extent->size >= least)
                (*out)[count++] = *extent;
    return count;
}

static void list_settled(struct extents *set, uint64_t from, uint64_t to)
{
    if (from < to)
        list(set, create(set, from, to - from, (struct release){0}));
}

void extents_part(struct extents *set, uint64_t lane)
{
    struct extent *copies = NULL;
    size_t count = set->unsettled_bytes ? extents_list_free(set, 1, &copies) : 0;

    for (const struct extent *whole = copies; count--; whole++) {
        uint64_t end = whole->addr + whole->size, from = larger(whole->busy_from, whole->addr),
                 to = smaller(whole->busy_to, end);
        if (extent_is_free_for(whole, lane))
            continue;

        struct extent *extent = extents_at(set, whole->addr);
        unlist(set, extent);
        if (from < to) {
            extent->addr = from;
            extent->size = to - from;
            list(set, extent);
        } else {
            destroy(set, extent);
            from = to = end;
        }
        list_settled(set, whole->addr, from);
        list_settled(set, to, end);
    }
    free(copies);
}

/* Settling one extent can merge others away, so each is looked up afresh. */
void extents_settle(struct extents *set, struct release release)
{
    struct extent *copies = NULL;
    size_t count = set->unsettled_bytes ? extents_list_free(set, 1, &copies) : 0;

    for (size_t i = 0; i < count; i++) {
        struct extent *extent =
            copies[i].release.lane == release.lane ? extents_at(set, copies[i].addr) : NULL;

        if (extent && extent->release.lane == release.lane &&
            extent->release.serial <= release.serial) {
            unlist(set, extent);
            extents_give(set, extent, (struct release){0});
        }
    }
    free(copies);
}
