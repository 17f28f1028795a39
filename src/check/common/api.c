#include "check/common/api.h"

#include <dlfcn.h>
#include <string.h>

#include "check/common/scenario.h"

#define API_DEFINE(name, suffix) __typeof__(name) name;
API_CALLS(API_DEFINE)

static CUresult missing(void)
{
    return CUDA_ERROR_NOT_FOUND;
}

static void *find(void *library, const char *symbol)
{
    void *found = dlsym(library, symbol);

    return found ? found : (void *)missing;
}

void *api_load(void)
{
    static void *library;

    if (library)
        return library;
    if (!(library = dlopen("libcuda.so.1", RTLD_LAZY)))
        skip("needs NVIDIA's driver");
#define API_FIND(name, suffix) name = find(library, #name #suffix);
    API_CALLS(API_FIND)
    return library;
}

const char *brief(CUresult result)
{
    static const char prefix[] = "CUDA_ERROR_";
    const char *name = NULL;

    if (result == CUDA_SUCCESS)
        return "ok";
    if (cuGetErrorName(result, &name) != CUDA_SUCCESS)
        return "an unknown error";
    return strncmp(name, prefix, strlen(prefix)) == 0 ? name + strlen(prefix) : name;
}

void api_require(const char *call, CUresult result)
{
    if (result != CUDA_SUCCESS)
        fail("%.*s gave %s", (int)strcspn(call, "("), call, brief(result));
}
