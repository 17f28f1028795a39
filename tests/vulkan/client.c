/* A plain Vulkan program. Each argument is one step, and each step prints one line: "ok", the call
 * that ran out of memory, or what the step was asked to show. Sizes are in MiB.
 *
 *   device [card=N] [engine=NAME] [application=NAME] [1.0] [pageable]
 *                    open one; the steps that follow use it
 *   buffer|colour|depth|transient SIZE [dedicated] [mapped] [exportable] [replayable] [into-last]
 *                    make a buffer or an image, in device-local memory of its own or in the last
 *   check            write to both ends of every buffer with the GPU, and read them back
 *   share            export the last memory, and import it again
 *   free             free all of the device's memory
 *   abandon          destroy the device without freeing anything
 *   churn THREADS    allocate and free at random, on all devices at once
 *   cuda SIZE        allocate through CUDA
 *   heap             show the size of the VRAM heap, and what is left of its budget
 *   held             show what overspill counts in VRAM and in RAM
 *   hooked NAME      show whether the device's function of that name is overspill's
 *   shell COMMAND    run the rest of the step */
#include "kit.h"

#include <cuda.h>
#include <dlfcn.h>
#include <err.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define OPAQUE_FD VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT

enum { MAX_DEVICES = 4, MAX_THINGS = 64, MAX_THREADS = 8, EDGE = 4096 };

struct wish {
    const char *kind;
    uint64_t bytes;
    bool dedicated, mapped, exportable, replayable, into_last;
};

struct thing {
    VkBuffer buffer;
    VkImage image;
    VkDeviceMemory memory;
    VkMemoryAllocateInfo info;
    uint32_t *mapped;
};

static struct device {
    struct gpu gpu;
    struct thing things[MAX_THINGS];
    int count;
} devices[MAX_DEVICES], *current;
static int device_count;

static const char *outcome(VkResult result, const char *call)
{
    if (result != VK_ERROR_OUT_OF_DEVICE_MEMORY && result != VK_ERROR_OUT_OF_HOST_MEMORY)
        must(result, call);
    return result == VK_SUCCESS ? NULL : call;
}

static VkMemoryRequirements create(const struct gpu *gpu, struct wish wish, struct thing *thing)
{
    VkExternalMemoryBufferCreateInfo external = {
        VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_BUFFER_CREATE_INFO, NULL, OPAQUE_FD};
    VkFormat format = VK_FORMAT_R8G8B8A8_UNORM;
    VkImageUsageFlags usage = VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT;
    VkMemoryRequirements needs;

    if (strcmp(wish.kind, "buffer") == 0) {
        thing->buffer = gpu_buffer(gpu, wish.bytes, wish.exportable ? &external : NULL);
        vkGetBufferMemoryRequirements(gpu->device, thing->buffer, &needs);
        return needs;
    }
    if (strcmp(wish.kind, "depth") == 0) {
        format = VK_FORMAT_D32_SFLOAT;
        usage = VK_IMAGE_USAGE_DEPTH_STENCIL_ATTACHMENT_BIT;
    } else if (strcmp(wish.kind, "transient") == 0) {
        usage |= VK_IMAGE_USAGE_TRANSIENT_ATTACHMENT_BIT;
    } else if (strcmp(wish.kind, "colour") != 0) {
        errx(2, "unknown step %s", wish.kind);
    }
    thing->image = gpu_image(gpu, wish.bytes / 4096, format, usage, VK_IMAGE_TILING_OPTIMAL, NULL);
    vkGetImageMemoryRequirements(gpu->device, thing->image, &needs);
    return needs;
}

static VkResult allocate(const struct gpu *gpu, struct wish wish, struct thing *thing)
{
    VkMemoryAllocateInfo info = thing->info;
    VkMemoryDedicatedAllocateInfo dedicated = {VK_STRUCTURE_TYPE_MEMORY_DEDICATED_ALLOCATE_INFO,
                                               NULL, thing->image, thing->buffer};
    info.pNext = wish.dedicated ? &dedicated : NULL;
    VkExportMemoryAllocateInfo export = {VK_STRUCTURE_TYPE_EXPORT_MEMORY_ALLOCATE_INFO, info.pNext,
                                         OPAQUE_FD};
    info.pNext = wish.exportable ? &export : info.pNext;
    VkMemoryAllocateFlagsInfo replay = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO, info.pNext,
                                        VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_CAPTURE_REPLAY_BIT, 0};
    info.pNext = wish.replayable ? &replay : info.pNext;
    return vkAllocateMemory(gpu->device, &info, NULL, &thing->memory);
}

static void destroy(const struct gpu *gpu, struct thing *thing)
{
    vkDestroyBuffer(gpu->device, thing->buffer, NULL);
    vkDestroyImage(gpu->device, thing->image, NULL);
    vkFreeMemory(gpu->device, thing->memory, NULL);
    *thing = (struct thing){0};
}

/* Returns the call that ran out of memory, or NULL. Allocates unless it is given memory. */
static const char *make(const struct gpu *gpu, struct wish wish, VkDeviceMemory memory,
                        struct thing *thing)
{
    VkMemoryRequirements needs = create(gpu, wish, thing);
    const char *failed = NULL;

    thing->info = (VkMemoryAllocateInfo){
        VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, NULL, needs.size,
        gpu_type(gpu, needs.memoryTypeBits, wish.mapped ? VRAM | MAPPABLE : VRAM)};
    if (!memory) {
        failed = outcome(allocate(gpu, wish, thing), "vkAllocateMemory");
        memory = thing->memory = failed ? NULL : thing->memory;
    }
    if (!failed && thing->buffer)
        failed = outcome(vkBindBufferMemory(gpu->device, thing->buffer, memory, 0), "vkBind");
    else if (!failed)
        failed = outcome(vkBindImageMemory(gpu->device, thing->image, memory, 0), "vkBind");
    if (failed)
        destroy(gpu, thing);
    else if (wish.mapped)
        MUST(vkMapMemory(gpu->device, memory, 0, VK_WHOLE_SIZE, 0, (void **)&thing->mapped));
    return failed;
}

static bool is(const char *word, const char *name, bool *flag)
{
    return strcmp(word, name) == 0 && (*flag = true);
}

static bool has_value(const char *word, const char *name, const char **value)
{
    return strncmp(word, name, strlen(name)) == 0 && (*value = word + strlen(name));
}

static const char *step_device(char *rest)
{
    struct gpu_choice choice = {0};
    const char *card = "0";

    for (const char *word; (word = strsep(&rest, " "));)
        if (!has_value(word, "card=", &card) && !has_value(word, "engine=", &choice.engine) &&
            !has_value(word, "application=", &choice.application) &&
            !is(word, "1.0", &choice.vulkan_1_0) && !is(word, "pageable", &choice.pageable))
            errx(2, "unknown word %s", word);
    choice.card = strtoul(card, NULL, 10);
    if (device_count == MAX_DEVICES)
        errx(2, "too many devices");
    current = &devices[device_count++];
    *current = (struct device){.gpu = gpu_open(choice)};
    return NULL;
}

static const char *step_make(const char *kind, char *rest)
{
    if (!rest || current->count == MAX_THINGS)
        errx(2, "cannot do the step %s", kind);
    struct wish wish = {.kind = kind, .bytes = strtoull(strsep(&rest, " "), NULL, 10) * MIB};
    for (const char *word; (word = strsep(&rest, " "));)
        if (!is(word, "dedicated", &wish.dedicated) && !is(word, "mapped", &wish.mapped) &&
            !is(word, "exportable", &wish.exportable) && !is(word, "into-last", &wish.into_last) &&
            !is(word, "replayable", &wish.replayable))
            errx(2, "unknown word %s", word);
    VkDeviceMemory memory = NULL;
    for (int i = 0; wish.into_last && i < current->count; i++)
        memory = current->things[i].memory ? current->things[i].memory : memory;
    const char *failed = make(&current->gpu, wish, memory, &current->things[current->count]);
    current->count += !failed;
    return failed;
}

static const char *step_check(void)
{
    const struct gpu *gpu = &current->gpu;
    struct window window = window_open(gpu, 2 * EDGE);

    for (int i = 0; i < current->count; i++) {
        const struct thing *thing = &current->things[i];
        uint32_t pattern = 0xc0de0000 + i;
        if (!thing->buffer || !thing->memory)
            continue;
        VkBufferCopy ends[] = {{0, 0, EDGE}, {thing->info.allocationSize - EDGE, EDGE, EDGE}};
        VkCommandBuffer commands = gpu_begin(gpu);
        for (int end = 0; end < 2; end++)
            vkCmdFillBuffer(commands, thing->buffer, ends[end].srcOffset, EDGE, pattern);
        gpu_barrier(commands);
        vkCmdCopyBuffer(commands, thing->buffer, window.buffer, 2, ends);
        gpu_finish(gpu, commands);
        if (window.words[0] != pattern || window.words[2 * EDGE / 4 - 1] != pattern ||
            (thing->mapped && thing->mapped[0] != pattern))
            errx(1, "buffer %d has the wrong bytes", i);
    }
    window_close(gpu, window);
    return NULL;
}

static const char *step_share(void)
{
    VkDevice device = current->gpu.device;
    const struct thing *last = &current->things[current->count - 1];
    VkMemoryGetFdInfoKHR get = {VK_STRUCTURE_TYPE_MEMORY_GET_FD_INFO_KHR, NULL, last->memory,
                                OPAQUE_FD};
    VkImportMemoryFdInfoKHR import = {VK_STRUCTURE_TYPE_IMPORT_MEMORY_FD_INFO_KHR, NULL, OPAQUE_FD,
                                      -1};
    VkMemoryAllocateInfo info = last->info;
    PFN_vkGetMemoryFdKHR get_fd =
        (PFN_vkGetMemoryFdKHR)vkGetDeviceProcAddr(device, "vkGetMemoryFdKHR");

    if (outcome(get_fd(device, &get, &import.fd), "vkGetMemoryFdKHR"))
        return "vkGetMemoryFdKHR";
    info.pNext = &import;
    MUST(vkAllocateMemory(device, &info, NULL, &current->things[current->count++].memory));
    return NULL;
}

static const char *step_free(struct device *device)
{
    while (device->count)
        destroy(&device->gpu, &device->things[--device->count]);
    return NULL;
}

static const char *step_abandon(void)
{
    gpu_close(&current->gpu);
    current = --device_count ? &devices[device_count - 1] : NULL;
    return NULL;
}

static void *churn(void *number)
{
    static const char *const kinds[] = {"buffer", "colour", "depth"};
    unsigned seed = (uintptr_t)number;
    const struct gpu *gpu = &devices[seed % device_count].gpu;
    struct thing things[6] = {0};

    for (int round = 0; round < 200; round++) {
        struct thing *thing = &things[rand_r(&seed) % 6];
        int kind = rand_r(&seed) % 3;
        struct wish wish = {.kind = kinds[kind], .bytes = (1 + rand_r(&seed) % 4) * MIB};
        wish.dedicated = rand_r(&seed) % 2;
        wish.mapped = kind == 0 && rand_r(&seed) % 2;
        destroy(gpu, thing);
        if (make(gpu, wish, NULL, thing))
            errx(1, "a thread ran out of memory");
    }
    for (int i = 0; i < 6; i++)
        destroy(gpu, &things[i]);
    return NULL;
}

static const char *step_churn(unsigned long count)
{
    pthread_t threads[MAX_THREADS];

    for (uintptr_t i = 0; i < count; i++)
        if (i == MAX_THREADS || pthread_create(&threads[i], NULL, churn, (void *)i) != 0)
            errx(2, "cannot start a thread");
    while (count--)
        pthread_join(threads[count], NULL);
    return NULL;
}

static const char *step_cuda(uint64_t bytes)
{
#define CUDA(name) ((__typeof__(name) *)dlsym(driver, #name))
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    CUcontext context;
    CUdeviceptr pointer;

    if (!driver || CUDA(cuInit)(0) || CUDA(cuDevicePrimaryCtxRetain)(&context, 0) ||
        CUDA(cuCtxSetCurrent)(context))
        errx(1, "cannot start CUDA");
    return CUDA(cuMemAlloc_v2)(&pointer, bytes) ? "cuMemAlloc" : NULL;
}

static unsigned long long figure_mib(const char *json, const char *key)
{
    return strtoull(strstr(json, key) + strlen(key), NULL, 10) / MIB;
}

static char shown[64];

static const char *step_held(void)
{
    char json[2048];

    ((size_t(*)(char *, size_t))dlsym(RTLD_DEFAULT, "overspill_stats"))(json, sizeof json);
    (void)snprintf(shown, sizeof shown, "vram %llu, ram %llu", figure_mib(json, "\"vram_bytes\":"),
                   figure_mib(json, "\"spilled_bytes\":"));
    return shown;
}

static const char *step_heap(const struct gpu *gpu)
{
    (void)snprintf(shown, sizeof shown, "size %lu, left %lu", gpu->memory.memoryHeaps[0].size / MIB,
                   gpu_vram_left(gpu) / MIB);
    return shown;
}

static const char *step_hooked(const struct gpu *gpu, const char *name)
{
    Dl_info where;
    bool found = dladdr(vkGetDeviceProcAddr(gpu->device, name), &where);

    return found && strstr(where.dli_fname, "liboverspill") ? "hooked" : "direct";
}

static const char *step(char *rest)
{
    const char *verb = strsep(&rest, " ");
    unsigned long number = rest ? strtoul(rest, NULL, 10) : 0;

    if (strcmp(verb, "device") == 0)
        return step_device(rest);
    if (strcmp(verb, "cuda") == 0)
        return step_cuda(number * MIB);
    if (strcmp(verb, "shell") == 0 && rest)
        return system(rest) ? "failed" : NULL;
    if (strcmp(verb, "held") == 0)
        return step_held();
    if (!current)
        errx(2, "%s needs a device", verb);
    if (strcmp(verb, "heap") == 0)
        return step_heap(&current->gpu);
    if (strcmp(verb, "hooked") == 0)
        return step_hooked(&current->gpu, rest);
    if (strcmp(verb, "churn") == 0)
        return step_churn(number);
    if (strcmp(verb, "check") == 0)
        return step_check();
    if (strcmp(verb, "share") == 0)
        return step_share();
    if (strcmp(verb, "free") == 0)
        return step_free(current);
    if (strcmp(verb, "abandon") == 0)
        return step_abandon();
    return step_make(verb, rest);
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        const char *line = step(argv[i]);
        if (puts(line ? line : "ok") < 0 || fflush(stdout) != 0)
            return 1;
    }
    for (int i = 0; i < device_count; i++) {
        step_free(&devices[i]);
        gpu_close(&devices[i].gpu);
    }
    return 0;
}
