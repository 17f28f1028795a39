/* internal.h: the heap's own structures.
 *
 *     allocation  what the program got from cuMemAlloc and its kin; native, or inside a mapping
 *     mapping     an address range that shows a block
 *     block       physical memory: a row of chunks
 *     chunk       the unit of placement, in VRAM or in host RAM
 *
 * The heap lock guards all of them, and every function here needs it unless it says otherwise. */
#ifndef OVERSPILL_HEAP_INTERNAL_H
#define OVERSPILL_HEAP_INTERNAL_H

#include <sys/queue.h>

#include "base/hash_map.h"
#include "base/size.h"
#include "base/system.h"
#include "lib/cuda/alloc/heap.h"
#include "lib/cuda/probe/trial.h"
#include "lib/cuda/sync/contexts.h"
#include "lib/pure/placement/policy.h"

#define GRANULE (2 * MIB)
#define CHUNK_BYTES (32 * MIB)
#define ADDRESS_LIMIT (UINT64_C(1) << 49)
#define RESERVE_WITHOUT_EVICTION (512 * MIB)

enum { SLAB_CLASSES = 48 };

/* How a card reaches host RAM. */
enum spillway { SPILLWAY_NONE, SPILLWAY_PINNED, SPILLWAY_VMM };

struct card {
    CUdevice device;
    int ledger; /* its number in ledger calls */
    size_t total;
    CUmemAllocationProp prop; /* for the VRAM chunks of plain allocations */
    bool has_vmm;
    bool overflowed;

    /* From the self-test. */
    bool test_begun, tested;
    bool can_migrate;
    enum verdict vmm_verdict;
    enum spillway spillway;
    CUmemLocation host;
    const char *limitation; /* why less works here than was asked for, or null */

    size_t bytes[TIERS]; /* this process's share of the ledger */
    size_t block_vram;   /* the part of bytes[TIER_VRAM] that is in blocks */
    size_t native_peak;  /* of the other part, since the last plan */
    size_t credit;       /* what the real allocator may have before we look at the card again */
    size_t high_water;   /* of demand, as refuse.c last saw it */
    size_t shortfall;    /* the host RAM that the last failed request needed */
    CUmemoryPool pool;   /* the one last used */
    card_set peers, pool_peers; /* given access by the program */
    LIST_HEAD(, block) blocks;
    LIST_HEAD(, block) imports;            /* opened here through legacy IPC */
    LIST_HEAD(, slab) slabs[SLAB_CLASSES]; /* those with a free slot */
};

struct chunk {
    struct block *block;
    CUmemGenericAllocationHandle handle;
    size_t size;
    enum tier tier;
    bool pinned;
    struct policy_heat heat;
};

struct block {
    LIST_ENTRY(block) link;
    struct card *card;
    uint64_t id;
    size_t size, chunk_size, count; /* only the last chunk may be short */
    CUmemAllocationProp prop;
    enum spillway spillway;
    void *pinned_host; /* from cuMemHostAlloc, in place of handles; null once the driver freed it */
    bool imported;     /* another process owns and pays for it */
    unsigned references; /* the program's handles to it */
    LIST_HEAD(, mapping) mappings;
    struct chunk chunks[];
};

struct mapping {
    LIST_ENTRY(mapping) link;
    struct block *block;
    CUdeviceptr addr;
    size_t size;
    card_set readers, writers;
    card_set visitors; /* all that have had access, or have copied to or from it */
    bool programs;     /* made by the program's cuMemMap, in the program's reservation */
    struct allocation *allocation;
    struct slab *slab;
};

struct allocation {
    CUdeviceptr addr;
    size_t size;
    struct card *card;
    CUcontext context;
    CUmemoryPool pool;       /* if stream-ordered */
    struct mapping *mapping; /* null if native */
    uint64_t id;
    bool sync_memops;
    bool freed;    /* by the program; the GPU may still be using it */
    CUevent event; /* completes when it no longer is */
    TAILQ_ENTRY(allocation) link;
};

/* heap.c */
void heap_lock(void);
void heap_unlock(void);
uint64_t heap_new_id(void);

/* card.c. A card is null if it does not exist. Once made, it stays. */
struct card *card_of(CUdevice device);
struct card *card_current(void);
struct card *card_if_used(CUdevice device);
bool card_migrates(const struct card *card);
size_t card_reserve(const struct card *card);
/* Asks the driver, or estimates if the card has no context to ask in. */
size_t card_free(struct card *card);
/* What the program may still take: under --vram, and leaving the reserve. */
size_t card_room(struct card *card);
size_t card_room_once_overflowed(struct card *card);
bool card_fits(struct card *card, size_t bytes);
/* The room that a plan may fill. Native allocations have no heat to speak for them, so what they
 * have used and freed since the last call is left to them. */
size_t card_room_for_plan(struct card *card);
void card_note_native(struct card *card);
bool card_take(struct card *card, enum tier tier, size_t bytes);
void card_give(struct card *card, enum tier tier, size_t bytes);
void card_note_spill(struct card *card);
/* The cards that may use a plain allocation. */
card_set card_sharers(const struct card *card);

/* selftest.c: finds the card's spillway, once. It begins in a helper, whose context is best gone
 * before the program has one. */
void selftest_begin(struct card *card);
void selftest_run(struct card *card);

/* backing.c: driver handles, paid for in the ledger. */
CUresult backing_create(const struct block *block, enum tier tier, size_t size,
                        CUmemGenericAllocationHandle *out);
void backing_release(struct card *card, enum tier tier, size_t size,
                     CUmemGenericAllocationHandle handle);
/* Maps and grants access, or does neither. */
CUresult backing_map(CUmemGenericAllocationHandle handle, CUdeviceptr addr, size_t size,
                     card_set readers, card_set writers);
/* Sets what each card in `cards` may do with a mapped range. */
CUresult backing_grant(CUdeviceptr addr, size_t size, card_set cards, card_set readers,
                       card_set writers);
CUresult backing_create_pinned(struct card *card, size_t size, void **out);

/* block.c */
struct block_shape {
    size_t size; /* a multiple of GRANULE */
    CUmemAllocationProp prop;
    bool whole;    /* one chunk, because the program may export its handle */
    bool mappable; /* the program will map it, so pinned memory will not do */
};
struct block *block_new(struct card *card, size_t size, size_t chunk_size);
/* Puts the first `vram_bytes` in VRAM, as far as the driver agrees, and the rest in host RAM. */
CUresult block_create(struct card *card, const struct block_shape *shape, size_t vram_bytes,
                      bool may_spill, struct block **out);
/* Frees it if it has no handle and no mapping left. */
void block_collect(struct block *block);
void block_pin(struct block *block);
bool chunk_is_movable(const struct chunk *chunk);
/* Where the program sees a movable chunk. */
CUdeviceptr chunk_address(const struct chunk *chunk);

/* mapping.c */
/* Maps the first `size` bytes of a block at the program's address, with no access yet. */
CUresult mapping_create_at(struct block *block, CUdeviceptr addr, size_t size,
                           struct mapping **out);
/* Maps a whole block at an address of ours, for `cards` to read and write. */
CUresult mapping_create(struct block *block, card_set cards, struct mapping **out);
/* The cards that may use it, for a mapping that is in place. */
void mapping_note_access(struct mapping *mapping, card_set readers, card_set writers);
/* Unmaps one of ours, or forgets one that the program has unmapped; then collects the block. */
void mapping_destroy(struct mapping *mapping);
struct mapping *mapping_at(CUdeviceptr addr);
/* The chunk under an address inside the mapping, and the address where that chunk ends. */
struct chunk *mapping_chunk(const struct mapping *mapping, CUdeviceptr addr, CUdeviceptr *end);
/* How far from `addr`, up to `bytes`, memory stays in one tier. What is not ours counts as VRAM. */
size_t mapping_run(CUdeviceptr addr, size_t bytes, enum tier *tier);

/* place.c: a new block wherever there is room, by the rules for reserves, limits and PyTorch. */
CUresult place_block(struct card *card, const struct block_shape *shape, struct block **out);
/* The same, and maps it at an address of ours. It may drop the heap lock for a while. */
CUresult place_mapping(struct card *card, size_t size, struct mapping **out);
/* Tells the user why a request is getting an out-of-memory error. */
void place_report(struct card *card, size_t bytes);

/* slab.c: small allocations share one granule. */
/* What an allocation of ours occupies: a slot if that is under a granule, else whole granules. */
size_t slab_rounded(size_t bytes);
CUresult slab_take(struct allocation *allocation);
void slab_give(struct allocation *allocation);
struct allocation *slab_allocation_at(const struct mapping *mapping, CUdeviceptr addr);

/* allocation.c */
void allocation_register(struct allocation *allocation);
/* Finds one by its first byte, native or not; the second also takes it out of the register. */
struct allocation *allocation_starting(CUdeviceptr addr);
struct allocation *allocation_take(CUdeviceptr addr);
/* Finds a live one of ours by any of its bytes. */
struct allocation *allocation_at(CUdeviceptr addr);
struct allocation *allocation_in(const struct mapping *mapping, CUdeviceptr addr);
/* Gives a taken allocation's memory back. The GPU must be done with it. */
void allocation_destroy(struct allocation *allocation);
/* Whether it goes with a context that has ended; pool memory outlives its context. Pinned memory
 * is marked as already freed by the driver. */
bool allocation_ends_with(struct allocation *allocation, CUcontext context);
/* Destroys what went with a context. */
void allocation_sweep(CUcontext context);

#endif
