#include "lib/cuda/sync/caller.h"

#include <execinfo.h>
#include <link.h>
#include <string.h>

enum { FRAMES = 24 };

struct search {
    const void *address;
    const char *prefix;
    const char *found;
};

static bool starts_with(const char *name, const char *prefix)
{
    return strncmp(name, prefix, strlen(prefix)) == 0;
}

static int match(struct dl_phdr_info *object, size_t size, void *argument)
{
    struct search *search = argument;
    const char *name = basename(object->dlpi_name);
    bool found = search->prefix && starts_with(name, search->prefix);

    (void)size;
    for (int i = 0; search->address && !found && i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        found =
            segment->p_type == PT_LOAD &&
            (ElfW(Addr))search->address - object->dlpi_addr - segment->p_vaddr < segment->p_memsz;
    }
    if (found)
        search->found = name;
    return found;
}

/* dladdr would also search the object's symbols, which takes a millisecond in PyTorch. */
const char *caller_file_of(const void *address)
{
    struct search search = {.address = address, .found = ""};

    dl_iterate_phdr(match, &search);
    return search.found;
}

bool caller_has_library(const char *prefix)
{
    return dl_iterate_phdr(match, &(struct search){.prefix = prefix});
}

enum caller caller_identify(void)
{
    static const char pytorch[] = "libc10_cuda";
    static const char nccl[] = "libnccl";
    void *frames[FRAMES];

    if (!caller_has_library(pytorch) && !caller_has_library(nccl))
        return CALLER_OTHER;

    /* Any address inside this library serves to find its name; a string constant has one. */
    const char *own = caller_file_of(pytorch);
    int count = backtrace(frames, FRAMES);
    bool seen_own = false;

    for (int i = 0; i < count; i++) {
        const char *file = caller_file_of(frames[i]);

        seen_own |= file == own;
        if (!seen_own || file == own || starts_with(file, "libcudart"))
            continue;
        if (starts_with(file, pytorch))
            return CALLER_PYTORCH_CACHE;
        /* Older PyTorch builds have NCCL linked in, and little else there allocates directly. */
        if (starts_with(file, "libtorch_cuda") && !caller_has_library(nccl))
            return CALLER_NCCL;
        return starts_with(file, nccl) ? CALLER_NCCL : CALLER_OTHER;
    }
    return CALLER_OTHER;
}
