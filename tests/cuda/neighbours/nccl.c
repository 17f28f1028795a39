/* Built as libnccl.so.2 and under PyTorch's names, so that a driver call can come from those. */
#include <stdint.h>

typedef int driver_call(void *out, uintptr_t bytes, const void *properties, uintptr_t flags);

__attribute__((visibility("default"))) int ncclStandInCall(driver_call *call, void *out,
                                                           uintptr_t bytes, const void *properties)
{
    /* Volatile, or the call would become a jump and leave no frame here. */
    volatile int result = call(out, bytes, properties, 0);

    return result;
}
