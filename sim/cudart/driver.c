#include "driver.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

struct driver driver;
static CUresult status = CUDA_ERROR_NO_DEVICE;

#if SIM_CUDA_MAJOR == 11
/* CUDA 11 knows only the first form of cuGetProcAddress, which has no status. */
static CUresult (*first_form)(const char *, void **, int, cuuint64_t);

static CUresult through_first_form(const char *name, void **function, int version, cuuint64_t flags,
                                   CUdriverProcAddressQueryResult *found)
{
    (void)found;
    return first_form(name, function, version, flags);
}

static PFN_cuGetProcAddress_v12000 find_lookup(void *library)
{
    first_form = dlsym(library, "cuGetProcAddress");
    return first_form ? through_first_form : NULL;
}
#else
static PFN_cuGetProcAddress_v12000 find_lookup(void *library)
{
    return (PFN_cuGetProcAddress_v12000)dlsym(library, "cuGetProcAddress_v2");
}
#endif

static void load(void)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    driver.get_proc_address = library ? find_lookup(library) : NULL;
    if (!driver.get_proc_address)
        return;
#define RESOLVE(name, version) \
    driver.get_proc_address(#name, (void **)&driver.p_##name, version, 0, NULL);
    DRIVER_CALLS(RESOLVE)
    status = CU(cuInit, 0);
}

CUresult driver_start(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return status;
}

CUresult driver_load_kernel(const char *ptx, const char *name, CUkernel *out)
{
    CUlibrary library;
    CUresult rc = CU(cuLibraryLoadData, &library, ptx, NULL, NULL, 0, NULL, NULL, 0);
    return rc ? rc : CU(cuLibraryGetKernel, out, library, name);
}

CUresult driver_launch(struct stand_in *which, const void *const *pointers, size_t count,
                       CUstream stream)
{
    const void *argument[DRIVER_MAX_POINTERS] = {0};
    if (count > DRIVER_MAX_POINTERS)
        return CUDA_ERROR_INVALID_VALUE;
    memcpy(argument, pointers, count * sizeof *pointers);

    CUkernel kernel = which->loaded;
    if (!kernel) {
        char ptx[256];
        snprintf(ptx, sizeof ptx,
                 PTX_HEADER ".visible .entry %s(.param .align 8 .b8 p[%zu])\n{\nret;\n}\n",
                 which->name, sizeof argument);
        CUresult rc = driver_load_kernel(ptx, which->name, &kernel);
        if (rc)
            return rc;
        which->loaded = kernel;
    }
    return CU(cuLaunchKernel, (CUfunction)kernel, 1, 1, 1, 128, 1, 1, 0, stream,
              (void *[]){argument}, NULL);
}
