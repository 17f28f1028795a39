#include "lib/pure/placement/kernel.h"

#include <string.h>

/* A tiled kernel reads one operand again for each tile of the other. A launch does not say how
 * many tiles there are; this is typical of convolutions and attention. */
enum { TILED_CROSSINGS = 10 };
/* Bytes of one buffer for each thread, with 16-bit elements; 32-bit ones can double it. */
enum { ELEMENTWISE_BYTES = 8, VECTORIZED_BYTES = 16 };
/* The most of one buffer for each thread of a look-up. */
enum { LOOKUP_BYTES = 64 };
/* Bytes of all buffers for each thread. Arguments also hold stale pointers from earlier launches,
 * and an optimizer names a large buffer again in each launch that does a part of it. */
enum { SIZED_GRID_BYTES = 1024 };

/* The first word that a name contains decides. */
static const struct {
    const char *word;
    enum policy_kernel kind;
} words[] = {
    {"vectorized_elementwise_kernel", POLICY_VECTORIZED},
    {"native18elementwise_kernel", POLICY_ELEMENTWISE},
    {"unrolled_elementwise_kernel", POLICY_ELEMENTWISE},
    {"vectorized_gather_kernel", POLICY_LOOKUP},
    {"index_elementwise_kernel", POLICY_LOOKUP},
    {"indexSelectSmallIndex", POLICY_LOOKUP},
    {"gemm", POLICY_TILED},
    {"matmul", POLICY_TILED},
    {"mul_mat_q", POLICY_TILED},
    {"cutlass", POLICY_TILED},
    {"xmma", POLICY_TILED},
    {"fprop", POLICY_TILED},
    {"dgrad", POLICY_TILED},
    {"wgrad", POLICY_TILED},
    {"conv2d", POLICY_TILED},
    {"convolve", POLICY_TILED},
    {"winograd", POLICY_TILED},
    {"fmha", POLICY_TILED},
    {"flash", POLICY_TILED},
    {"sdpa", POLICY_TILED},
    {"attn", POLICY_TILED},
    {"2at6native", POLICY_SIZED_GRID}, /* the rest of PyTorch's, with its optimizers */
};

enum policy_kernel policy_kernel_named(const char *name)
{
    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        if (strcasestr(name, words[i].word))
            return words[i].kind;
    return POLICY_UNKNOWN;
}

struct policy_reach policy_kernel_reach(enum policy_kernel kind, uint64_t blocks,
                                        uint32_t threads_per_block)
{
    struct policy_reach reach = {.most = UINT64_MAX, .total = UINT64_MAX, .crossings = 1};
    uint64_t per_block = threads_per_block;

    if (kind == POLICY_TILED) {
        reach.crossings = TILED_CROSSINGS;
    } else if (kind == POLICY_LOOKUP) {
        reach.most = blocks * per_block * LOOKUP_BYTES;
    } else if (kind == POLICY_SIZED_GRID) {
        reach.total = blocks * per_block * SIZED_GRID_BYTES;
    } else if (kind != POLICY_UNKNOWN && blocks) {
        per_block *= kind == POLICY_VECTORIZED ? VECTORIZED_BYTES : ELEMENTWISE_BYTES;
        reach.least = (blocks - 1) * per_block; /* The last block may be nearly empty. */
        reach.most = 2 * blocks * per_block;
    }
    return reach;
}
