/* check.h: for tests. Only builds with assertions have it. */
#ifndef OVERSPILL_CUDA_ALLOC_CHECK_H
#define OVERSPILL_CUDA_ALLOC_CHECK_H

/* Aborts unless the allocations, the chunks, the cards and the ledger agree. The process must not
 * use Vulkan, whose memory is in the same ledger. */
__attribute__((visibility("default"))) void overspill_heap_check(void);

#endif
