/* vulkan_proof.h: a small Vulkan program, which doctor runs where nothing may be in VRAM. It loads
 * Vulkan at run time, since many machines have none. */
#ifndef OVERSPILL_VULKAN_PROOF_H
#define OVERSPILL_VULKAN_PROOF_H

#include <stdbool.h>

struct vulkan_proof {
    bool has_loader;
    char card[256];     /* the first that NVIDIA's driver runs, or empty */
    bool block_refused; /* so it went on with a dedicated allocation */
    char failure[128];  /* the call that failed, or empty */
    bool done;
};

/* Has the GPU fill a device-local buffer, and reads it back. `out` starts zeroed, and shows how far
 * this got if it crashes. It frees nothing, so run it in a process that then ends. */
void vulkan_proof_run(struct vulkan_proof *out);

#endif
