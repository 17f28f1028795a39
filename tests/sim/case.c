#include "case.h"

CUcontext context;
const char *argument;

static struct {
    const char *name;
    void (*run)(void);
} cases[128];
static size_t case_count;

void add_case(const char *name, void (*run)(void))
{
    cases[case_count].name = name;
    cases[case_count++].run = run;
}

void expect_equal(int64_t got, int64_t wanted, const char *what, const char *file, int line)
{
    if (got != wanted)
        errx(1, "%s:%d: %s is %ld, not %ld", file, line, what, got, wanted);
}

CUdeviceptr allocate(size_t bytes)
{
    CUdeviceptr address;
    OK(cuMemAlloc(&address, bytes));
    return address;
}

CUstream new_stream(unsigned flags)
{
    CUstream stream;
    OK(cuStreamCreate(&stream, flags));
    return stream;
}

CUevent new_event(unsigned flags)
{
    CUevent event;
    OK(cuEventCreate(&event, flags));
    return event;
}

uint32_t *pinned_words(size_t count)
{
    void *words;
    OK(cuMemAllocHost(&words, count * sizeof(uint32_t)));
    return words;
}

uint32_t word_at(CUdeviceptr address)
{
    uint32_t word;
    OK(cuMemcpyDtoH(&word, address, sizeof word));
    return word;
}

uint64_t free_vram(void)
{
    size_t free_bytes, total;
    OK(cuMemGetInfo(&free_bytes, &total));
    return free_bytes;
}

struct simgpu_stats statistics(void)
{
    struct simgpu_stats stats;
    simgpu_get_stats(&stats);
    return stats;
}

CUfunction kernel(const char *name)
{
    static CUlibrary library;
    CUkernel found;
    if (!library)
        OK(cuLibraryLoadData(&library, "anything", NULL, NULL, 0, NULL, NULL, 0));
    OK(cuLibraryGetKernel(&found, library, name));
    return (CUfunction)found;
}

CUresult launch_on(CUstream stream, const char *name, const uint64_t arguments[4])
{
    const void *params[] = {arguments, arguments + 1, arguments + 2, arguments + 3};
    return cuLaunchKernel(kernel(name), 1, 1, 1, 1, 1, 1, 0, stream, (void **)params, NULL);
}

uint32_t wrong_words(CUdeviceptr address, uint64_t bytes, uint32_t seed)
{
    CUdeviceptr wrong = allocate(4);
    OK(cuMemsetD32(wrong, 0, 1));
    OK(LAUNCH(NULL, "check_u32", address, bytes / 4, seed, wrong));
    uint32_t count = word_at(wrong);
    OK(cuMemFree(wrong));
    return count;
}

CUresult create(CUmemGenericAllocationHandle *handle, size_t bytes, CUmemLocation where)
{
    CUmemAllocationProp property = {.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = where};
    if (where.type != CU_MEM_LOCATION_TYPE_HOST)
        property.requestedHandleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
    return cuMemCreate(handle, bytes, &property, 0);
}

CUresult grant(CUdeviceptr address, size_t bytes, CUmemLocation who)
{
    return cuMemSetAccess(address, bytes,
                          &(CUmemAccessDesc){who, CU_MEM_ACCESS_FLAGS_PROT_READWRITE}, 1);
}

CUdeviceptr reserve(size_t bytes)
{
    CUdeviceptr address;
    OK(cuMemAddressReserve(&address, bytes, 0, 0, 0));
    return address;
}

void back(CUdeviceptr address, size_t bytes, CUmemLocation where)
{
    CUmemGenericAllocationHandle handle;
    OK(create(&handle, bytes, where));
    OK(cuMemMap(address, bytes, 0, handle, 0));
    OK(cuMemRelease(handle));
    OK(grant(address, bytes, ON_DEVICE(0)));
}

CUdeviceptr mapped(size_t bytes, CUmemLocation where)
{
    CUdeviceptr address = reserve(bytes);
    back(address, bytes, where);
    return address;
}

int main(int argc, char **argv)
{
    argument = argc > 2 ? argv[2] : "";
    for (size_t i = 0; argc > 1 && i < case_count; i++) {
        if (strcmp(cases[i].name, argv[1]) != 0)
            continue;
        OK(cuInit(0));
        OK(cuDevicePrimaryCtxRetain(&context, 0));
        OK(cuCtxSetCurrent(context));
        cases[i].run();
        return 0;
    }
    errx(2, "no such case");
}
