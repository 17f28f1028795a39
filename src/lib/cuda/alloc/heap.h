/* heap.h: the GPU memory of this process, as the hooks and staging see it.
 *
 * Ownership: the heap owns every address range and backing that it hands out. A caller borrows an
 * address from heap_alloc until heap_free. Memory that the heap does not know goes to the driver.
 * Lock order: gate, contexts, heap, ledger. Every call here is thread-safe and takes the last three
 * itself; a caller may hold the gate. */
#ifndef OVERSPILL_HEAP_H
#define OVERSPILL_HEAP_H

#include <stdatomic.h>

#include "lib/cuda/driver/driver.h"
#include "lib/process/ledger.h"

/* Once in a process, before the real cuInit if that can be. */
void heap_start(void);

/* The program is about to create a context on this card. */
void heap_expect_context(CUdevice device);

/* Set by heap_start. The policy is the one asked for; a card may allow less. */
extern struct ledger_settings heap_settings;

/* True from the first spill on. Until then, work needs no watching. */
extern atomic_bool heap_has_spilled;

struct request {
    size_t bytes;
    /* Makes the program's own call. */
    CUresult (*native)(const struct request *request, CUdeviceptr *out);
    void *arguments;
    bool ordered; /* in the order of `stream`, from `pool`, or the current pool if that is null */
    CUstream stream;
    CUmemoryPool pool;
};

/* Writes *out only on success. */
CUresult heap_alloc(struct request request, CUdeviceptr *out);
CUresult heap_free(CUdeviceptr addr);
CUresult heap_free_ordered(CUdeviceptr addr, CUstream stream);

/* Plain VRAM of the current context for the library's own use, outside --vram and taken from the
 * reserve. Evicts if that is needed and possible. Free it with cu.cuMemFree_v2, or let it go with
 * its context. */
CUresult heap_alloc_private(size_t bytes, CUdeviceptr *out);

/* How much of a range is in host RAM. The answer holds for as long as the caller holds the gate. */
size_t heap_spilled_bytes(CUdeviceptr addr, size_t bytes);

/* Keeps a range where it is from now on, because something that we cannot follow refers to it. */
void heap_pin(CUdeviceptr addr, size_t bytes);

/* Adds to a counter of the current context's card. */
void heap_count(enum ledger_counter counter, uint64_t amount);

/* Turns the driver's figures into what the program should see. `free_bytes` may be null. */
void heap_adjust_info(CUdevice device, size_t *free_bytes, size_t *total_bytes);

/* The program has just waited for the GPU: a cheap moment to free and move memory. */
void heap_after_wait(bool whole_card);

/* The driver ran out of VRAM, for the `attempt`th time in one call, counting from 0. True if some
 * was freed, so that another try is worth it. */
bool heap_make_room(CUdevice device, unsigned attempt);
#define CURRENT_CARD (-1)

/* Makes a call, and makes it again for as long as it runs out of VRAM and some can be freed. */
#define WITH_ROOM(device, call)                                                              \
    __extension__({                                                                          \
        CUresult outcome;                                                                    \
        unsigned rooms_made = 0;                                                             \
        do                                                                                   \
            outcome = (call);                                                                \
        while (outcome == CUDA_ERROR_OUT_OF_MEMORY && heap_make_room(device, rooms_made++)); \
        outcome;                                                                             \
    })

/* A context could not be created for lack of VRAM. */
void heap_report_full(CUdevice device);

#endif
