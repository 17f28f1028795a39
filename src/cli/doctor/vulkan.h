/* vulkan.h: whether Vulkan programs can spill here. Most users run none, so the answer never
 * changes doctor's verdict. */
#ifndef OVERSPILL_DOCTOR_VULKAN_H
#define OVERSPILL_DOCTOR_VULKAN_H

#include "job/ledger/options.h"

struct vulkan_finding {
    const char *state; /* "works", "dedicated_only", "unavailable" or "failed" */
    char text[512];
};

/* Tests the first NVIDIA card, in a child process. Call it after preload_library. */
struct vulkan_finding vulkan_examine(const struct options *options, unsigned timeout_seconds);

#endif
