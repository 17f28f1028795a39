/* peers.h: access that the program gives other cards does not cover VMM memory, so we repeat it on
 * our mappings. */
#ifndef OVERSPILL_PEERS_H
#define OVERSPILL_PEERS_H

#include "lib/cuda/driver/driver.h"

CUresult peers_enable(CUcontext peer, unsigned flags);
CUresult peers_disable(CUcontext peer);
CUresult peers_set_pool_access(CUmemoryPool pool, const CUmemAccessDesc *access, size_t count);

#endif
