/* trial.h: has the GPU write, add to and read back one granule of each kind of memory.
 *
 * Host-backed memory is tried in a helper program, overspill-selftest, because a failure need not
 * be an error code: the first such call has crashed on machines with several NUMA nodes, and a
 * kernel that cannot reach it would end CUDA for the whole process. */
#ifndef OVERSPILL_TRIAL_H
#define OVERSPILL_TRIAL_H

#include "lib/cuda/driver/driver.h"

enum verdict {
    VERDICT_UNKNOWN, /* the helper could not start, or could not get a context */
    VERDICT_FAILS,
    VERDICT_WORKS,
    VERDICT_REMAPS, /* and VRAM can then take its place behind the same address */
};

/* It writes verdicts to its standard output, a byte each; the last one counts. */
#define TRIAL_HELPER "overspill-selftest"

struct trial {
    CUdevice device;
    CUmemLocation host;
    unsigned handle_types;
};

/* Finds the helper and the driver's file. Call it once, with no lock held. */
void trial_locate(void);

/* Runs the helper, and waits for it. */
enum verdict trial_in_helper(const struct trial *trial);

/* These use the current context, and prove what they can without one. Loading a kernel may wait for
 * the GPU, so that can be left out. */
enum verdict trial_of_vmm(const struct trial *trial, bool with_kernel);
CUresult trial_of_pinned(void);

#endif
