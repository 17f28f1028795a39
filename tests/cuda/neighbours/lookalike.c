/* A library with names that begin like the driver's, or are the driver's. */
#include <dlfcn.h>
#include <stdbool.h>

#pragma GCC visibility push(default)

int cuInit(unsigned flags)
{
    return (int)flags;
}

int cudnnCreate(void **handle)
{
    return handle != 0;
}

bool cuFindsItself(void)
{
    return dlsym(RTLD_DEFAULT, "cuFindsItself") != 0;
}
