/* Calls that work before cuInit: finding entry points, and naming errors. */
#include "driver/call.h"
#include "driver/entries.h"

#include <stdio.h>
#include <unistd.h>

int refuse(const char *symbol)
{
    dprintf(STDERR_FILENO, "simgpu: %s is not simulated\n", symbol);
    return CUDA_ERROR_NOT_SUPPORTED;
}

static CUdriverProcAddressQueryResult find_entry(const char *name, int version, bool per_thread,
                                                 void **function)
{
    CUdriverProcAddressQueryResult result = CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    *function = NULL;
    for (const struct entry_point *entry = entries; entry < entries + entry_count; entry++) {
        if (entry->version > config.driver || strcmp(entry->name, name) != 0)
            continue;
        if (entry->version > version)
            result = CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT;
        else if (entry->per_thread ? per_thread : !*function)
            *function = (void *)entry->function;
        if (*function && entry->per_thread == per_thread)
            break;
    }
    return *function ? CU_GET_PROC_ADDRESS_SUCCESS : result;
}

static CUresult look_up(const char *name, void **function, int version, cuuint64_t flags,
                        CUdriverProcAddressQueryResult *status)
{
    REQUIRE(name && function && version <= config.driver &&
            flags <= CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
    bool per_thread = flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
    CUdriverProcAddressQueryResult result = find_entry(name, version, per_thread, function);
    GIVE(status, result);
    return *function || config.driver >= 12000 ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

CUresult cuGetProcAddress(const char *name, void **function, int version, cuuint64_t flags)
{
    ENTER_BEFORE_INIT;
    return look_up(name, function, version, flags, NULL);
}

CUresult cuGetProcAddress_v2(const char *name, void **function, int version, cuuint64_t flags,
                             CUdriverProcAddressQueryResult *status)
{
    ENTER_BEFORE_INIT;
    return look_up(name, function, version, flags, status);
}

CUresult cuGetExportTable(const void **table, const CUuuid *id)
{
    ENTER_BEFORE_INIT;
    REQUIRE(table && id);
    *table = NULL;
    return CUDA_ERROR_NOT_SUPPORTED;
}

CUresult cuDriverGetVersion(int *version)
{
    ENTER_BEFORE_INIT;
    REQUIRE(version);
    *version = config.driver;
    return CUDA_SUCCESS;
}

/* NVIDIA does not document which errors the driver logs, so this one logs none. */
CUresult cuLogsRegisterCallback(CUlogsCallback callback, void *user, CUlogsCallbackHandle *handle)
{
    ENTER_BEFORE_INIT;
    (void)user;
    REQUIRE(callback);
    GIVE(handle, (CUlogsCallbackHandle)callback);
    return CUDA_SUCCESS;
}

CUresult cuLogsUnregisterCallback(CUlogsCallbackHandle handle)
{
    ENTER_BEFORE_INIT;
    REQUIRE(handle);
    return CUDA_SUCCESS;
}

static struct error {
    CUresult code;
    const char *name;
    char words[64];
} errors[] = {
    {CUDA_SUCCESS, "CUDA_SUCCESS", "no error"},
#define ERROR(name, code) {name, #name, ""},
#include "errors.inc"
};

static struct error *find_error(CUresult code)
{
    for (struct error *error = errors; error < errors + COUNT(errors); error++) {
        if (error->code != code)
            continue;
        /* CUDA_ERROR_OUT_OF_MEMORY reads "out of memory". */
        const char *name = error->name + strlen("CUDA_ERROR_");
        if (!error->words[0])
            for (size_t i = 0; name[i]; i++)
                error->words[i] = name[i] == '_' ? ' ' : name[i] | 0x20;
        return error;
    }
    return NULL;
}

CUresult cuGetErrorName(CUresult code, const char **text)
{
    ENTER_BEFORE_INIT;
    const struct error *error = find_error(code);
    GIVE(text, error ? error->name : NULL);
    return error && text ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorString(CUresult code, const char **text)
{
    ENTER_BEFORE_INIT;
    const struct error *error = find_error(code);
    GIVE(text, error ? error->words : NULL);
    return error && text ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
