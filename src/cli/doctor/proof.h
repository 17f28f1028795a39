/* proof.h: doctor's test of one card. It is an ordinary CUDA program, which runs in a process of
 * its own with the library preloaded, so a driver that crashes or hangs takes only that process. */
#ifndef OVERSPILL_PROOF_H
#define OVERSPILL_PROOF_H

#include "base/size.h"
#include "job/terms/terms.h"

#include <stdatomic.h>

#define PROOF_VRAM_OPTION "64M"
#define PROOF_VRAM (64 * MIB)

/* The process is this program again, under another name: PROOF_NAME ORDINAL FD. */
#define PROOF_NAME "overspill-proof"

enum proof_step {
    PROOF_START,
    PROOF_LOAD_DRIVER,
    PROOF_INIT,
    PROOF_CONTEXT,
    PROOF_MODULE,
    PROOF_SPILL,
    PROOF_KERNEL,
    PROOF_MOVE,
    PROOF_DONE,
};

/* Shared with doctor through the descriptor, and filled in as the test goes. */
struct proof {
    _Atomic int step;
    _Atomic int card_count;
    int cuda_version;
    int error;         /* the CUresult that ended it */
    char failure[256]; /* what went wrong, if it could tell */
    unsigned char uuid[16];
    char name[96];
    uint64_t total_bytes, spilled_bytes, migrated_bytes;
    uint64_t link_bytes_per_second; /* 0 if it could not be measured */
};

int proof_main(char **argv);

#endif
