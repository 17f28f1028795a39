/* registry.h: from the host function that nvcc writes for a kernel to the driver's kernel. */
#pragma once

#include "driver.h"

/* Loads the kernel at first use. Thread-safe. */
CUresult registry_find(const void *host_function, CUkernel *out);
