/* pool.h: the driver's memory pools, and which of them we may stand in for. */
#ifndef OVERSPILL_POOL_H
#define OVERSPILL_POOL_H

#include "lib/cuda/store/internal.h"

/* The hooks. */
CUresult pool_create(CUmemoryPool *out, const CUmemPoolProps *props);
CUresult pool_destroy(CUmemoryPool pool);
CUresult pool_trim(CUmemoryPool pool, size_t keep);
CUresult pool_get_attribute(CUmemoryPool pool, unsigned which, void *out);
CUresult pool_set_attribute(CUmemoryPool pool, unsigned which, void *value);

/* These need the heap lock. A pool is plain if it is an unlimited, unshared pool of one card; we
 * leave every other alone. pool_adopt first turns a null *pool into the card's current one. */
struct card *pool_card(CUmemoryPool pool); /* null unless it is plain */
bool pool_adopt(struct card *card, CUmemoryPool *pool);
bool pool_keeps_memory(CUmemoryPool pool);
size_t pool_idle_bytes(CUmemoryPool pool);
void pool_release_idle(const struct card *card);
/* An allocation has come or gone. What we serve for a pool counts in that pool's figures. */
void pool_count(const struct allocation *allocation, bool live);

#endif
