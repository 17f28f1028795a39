/* extents.h: cuts address space into allocations, by best fit. Pure.
 *
 * Space that was freed in stream order may still be in use by work that is queued on that stream.
 * Until it is settled, it can serve only that stream. */
#ifndef OVERSPILL_PURE_EXTENTS_H
#define OVERSPILL_PURE_EXTENTS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/queue.h>

/* The `serial`th free of a lane, which stands for a stream. Lane 0 means that nothing is queued. */
struct release {
    uint64_t lane, serial;
};

struct extent {
    uint64_t addr, size;
    void *owner;                 /* null while it is free */
    struct release release;      /* the last that its addresses had */
    uint64_t busy_from, busy_to; /* of an unsettled one: no queued work uses what lies outside */
    LIST_ENTRY(extent) link;
};

/* A zeroed one is empty. */
struct extents {
    void *by_address;
    LIST_HEAD(, extent) free_by_size[64]; /* by the highest bit of the size */
    uint64_t free_bytes;
    uint64_t unsettled_bytes; /* the part of them that only one lane can have */
};

/* New, settled space. It joins any that it touches. */
void extents_add(struct extents *set, uint64_t addr, uint64_t size);
/* Takes out space that lies within one settled, free extent. */
void extents_remove(struct extents *set, uint64_t addr, uint64_t size);

/* Null if nothing that this lane may have is large enough. */
struct extent *extents_take(struct extents *set, uint64_t size, uint64_t lane, void *owner);
void extents_give(struct extents *set, struct extent *extent, struct release release);

/* The GPU has passed this release, and so all earlier ones of its lane. */
void extents_settle(struct extents *set, struct release release);

/* Unsettled extents take in settled neighbours. This gives those back to everyone, except where
 * they belong to `lane` and so already serve it. */
void extents_part(struct extents *set, uint64_t lane);

/* The extent that holds an address, or null. */
struct extent *extents_at(const struct extents *set, uint64_t addr);

static inline bool extent_is_free_for(const struct extent *extent, uint64_t lane)
{
    return extent && !extent->owner && (!extent->release.lane || extent->release.lane == lane);
}

/* Copies of the free extents of at least `least` bytes. The caller frees the list. */
size_t extents_list_free(const struct extents *set, uint64_t least, struct extent **out);

#endif
