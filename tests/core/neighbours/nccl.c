/* Built as libnccl.so.2, so that an allocation has that name on its call stack. */
#include <stddef.h>

typedef int allocate_function(unsigned long long *at, size_t bytes, const char *how);

__attribute__((visibility("default"))) int ncclStandInAllocate(allocate_function *allocate,
                                                               unsigned long long *at, size_t bytes,
                                                               const char *how)
{
    /* Volatile, or the call would become a jump and leave no frame here. */
    volatile int result = allocate(at, bytes, how);

    return result;
}
