/* Preloaded into operators.py: counts the work that passes through the driver's public entry
 * points, for comparison with CUPTI's records, and which call can describe each kernel's
 * parameters. */
#include <cuda.h>
#include <dlfcn.h>
#include <stdatomic.h>
#include <string.h>

#define EXPORTED __attribute__((visibility("default")))
#undef cuGetProcAddress

enum { LAUNCHES, COPIES, MEMSETS, AS_FUNCTION, AS_KERNEL, UNDESCRIBED, COUNTERS };
EXPORTED atomic_ulong launch_counters[COUNTERS];

static void *real_dlsym(void *library, const char *name)
{
    static void *(*real)(void *, const char *);

    if (!real)
        real = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
    return real(library, name);
}

static void *driver_symbol(const char *name)
{
    return real_dlsym(dlopen("libcuda.so.1", RTLD_LAZY), name);
}

static void count_launch(long function)
{
    static __typeof__(cuFuncGetParamInfo) *as_function, *as_kernel;
    size_t offset, size;

    if (!as_function) {
        as_kernel = driver_symbol("cuKernelGetParamInfo");
        as_function = driver_symbol("cuFuncGetParamInfo");
    }
    launch_counters[as_function && !as_function((void *)function, 0, &offset, &size) ? AS_FUNCTION
                    : as_kernel && !as_kernel((void *)function, 0, &offset, &size)   ? AS_KERNEL
                                                                                   : UNDESCRIBED]++;
    launch_counters[LAUNCHES]++;
}

/* None of these takes more than 11 arguments, all of them integers or pointers. */
#define COUNTED(X)                                            \
    X(cuLaunchKernel, _ptsz, count_launch(a))                 \
    X(cuLaunchKernelEx, _ptsz, count_launch(b))               \
    X(cuLaunchCooperativeKernel, _ptsz, count_launch(a))      \
    X(cuMemcpy, _ptds, launch_counters[COPIES]++)             \
    X(cuMemcpyAsync, _ptsz, launch_counters[COPIES]++)        \
    X(cuMemcpyHtoD_v2, _ptds, launch_counters[COPIES]++)      \
    X(cuMemcpyDtoH_v2, _ptds, launch_counters[COPIES]++)      \
    X(cuMemcpyDtoD_v2, _ptds, launch_counters[COPIES]++)      \
    X(cuMemcpyHtoDAsync_v2, _ptsz, launch_counters[COPIES]++) \
    X(cuMemcpyDtoHAsync_v2, _ptsz, launch_counters[COPIES]++) \
    X(cuMemcpyDtoDAsync_v2, _ptsz, launch_counters[COPIES]++) \
    X(cuMemcpy2DAsync_v2, _ptsz, launch_counters[COPIES]++)   \
    X(cuMemsetD8_v2, _ptds, launch_counters[MEMSETS]++)       \
    X(cuMemsetD8Async, _ptsz, launch_counters[MEMSETS]++)     \
    X(cuMemsetD32Async, _ptsz, launch_counters[MEMSETS]++)    \
    X(cuMemsetD2D8Async, _ptsz, launch_counters[MEMSETS]++)

typedef CUresult any_call(long, long, long, long, long, long, long, long, long, long, long);

/* The wrappers carry the driver's names as labels, which also catches callers that link to it. */
#define WRAP(symbol, counting)                                                                     \
    EXPORTED any_call wrap_##symbol __asm__(#symbol);                                              \
    CUresult wrap_##symbol(long a, long b, long c, long d, long e, long f, long g, long h, long i, \
                           long j, long k)                                                         \
    {                                                                                              \
        static any_call *real;                                                                     \
        if (!real)                                                                                 \
            real = driver_symbol(#symbol);                                                         \
        counting;                                                                                  \
        return real(a, b, c, d, e, f, g, h, i, j, k);                                              \
    }
#define WRAP_BOTH(symbol, suffix, counting) WRAP(symbol, counting) WRAP(symbol##suffix, counting)
COUNTED(WRAP_BOTH)

static void *substitute(void *found);

static CUresult look_up_4(const char *name, void **found, int version, cuuint64_t flags)
{
    __typeof__(look_up_4) *real = driver_symbol("cuGetProcAddress");
    CUresult result = real(name, found, version, flags);

    if (result == CUDA_SUCCESS)
        *found = substitute(*found);
    return result;
}

static CUresult look_up_5(const char *name, void **found, int version, cuuint64_t flags,
                          void *status)
{
    __typeof__(look_up_5) *real = driver_symbol("cuGetProcAddress_v2");
    CUresult result = real(name, found, version, flags, status);

    if (result == CUDA_SUCCESS)
        *found = substitute(*found);
    return result;
}

static void *substitute(void *found)
{
#define ROWS(symbol, suffix, counting) \
    {#symbol, wrap_##symbol}, {#symbol #suffix, wrap_##symbol##suffix},
    static const struct {
        const char *symbol;
        void *wrapper;
    } rows[] = {{"cuGetProcAddress", look_up_4}, {"cuGetProcAddress_v2", look_up_5}, COUNTED(ROWS)};

    for (size_t i = 0; found && i < sizeof rows / sizeof *rows; i++)
        if (found == driver_symbol(rows[i].symbol))
            return rows[i].wrapper;
    return found;
}

EXPORTED void *dlsym(void *library, const char *name)
{
    if (name[0] == 'c' && name[1] == 'u' && name[2] >= 'A' && name[2] <= 'Z')
        return substitute(real_dlsym(library, name));
    return real_dlsym(library, name);
}
