/* kernel.h: what a kernel's name and grid suggest about how it uses its buffers. */
#ifndef OVERSPILL_POLICY_KERNEL_H
#define OVERSPILL_POLICY_KERNEL_H

#include <stdint.h>

enum policy_kernel {
    POLICY_UNKNOWN,     /* taken to pass over each buffer once */
    POLICY_TILED,       /* products, convolutions and attention */
    POLICY_ELEMENTWISE, /* each thread takes a few elements */
    POLICY_VECTORIZED,  /* the same, in wide loads */
    POLICY_LOOKUP,      /* picks a few rows of a large table */
    POLICY_SIZED_GRID,  /* anything else whose grid grows with its work */
};

/* Bounds on the buffers of one launch or copy, in bytes. */
struct policy_reach {
    uint64_t least, most; /* of each */
    uint64_t total;       /* of all together */
    unsigned crossings;   /* of the link, by each byte that is in host RAM */
};

enum policy_kernel policy_kernel_named(const char *name);
struct policy_reach policy_kernel_reach(enum policy_kernel kind, uint64_t blocks,
                                        uint32_t threads_per_block);

#endif
