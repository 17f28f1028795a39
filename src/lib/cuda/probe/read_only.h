/* read_only.h: proves that a kernel cannot write host backing that is mapped read-only. */
#ifndef OVERSPILL_CUDA_PROBE_READ_ONLY_H
#define OVERSPILL_CUDA_PROBE_READ_ONLY_H

#include "lib/cuda/probe/probe.h"

/* Success ends the current context with a fault, so this is only for the helper, and it frees
 * nothing. PROBE_WORKS or PROBE_FAILS. `about_to` is as for probe_host_vmm. */
enum probe_result probe_read_only(const struct probe *probe, void (*about_to)(enum probe_result));

#endif
