#include "vulkan/lavapipe.h"

#include <fnmatch.h>
#include <search.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct lavapipe lavapipe;
struct config config;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *objects; /* a tsearch tree */

static int compare(const void *left, const void *right)
{
    const struct object *a = left, *b = right;
    return ((uintptr_t)a->handle > (uintptr_t)b->handle) -
           ((uintptr_t)a->handle < (uintptr_t)b->handle);
}

void object_add(struct object object)
{
    struct object *copy = malloc(sizeof *copy);
    if (!copy)
        abort();
    *copy = object;
    object_remove(object.handle);
    pthread_mutex_lock(&lock);
    if (!tsearch(copy, &objects, compare))
        abort();
    pthread_mutex_unlock(&lock);
}

static struct object find(const void *handle, bool remove)
{
    struct object key = {.handle = handle}, copy = {0};
    pthread_mutex_lock(&lock);
    struct object **node = tfind(&key, &objects, compare), *found = node ? *node : NULL;
    if (found)
        copy = *found;
    if (found && remove) {
        tdelete(&key, &objects, compare);
        free(found);
    }
    pthread_mutex_unlock(&lock);
    return copy;
}

struct object object_get(const void *handle)
{
    return find(handle, false);
}

struct object object_remove(const void *handle)
{
    return find(handle, true);
}

static void look_for_memory(const void *node, VISIT visit, void *context)
{
    const struct object *object = *(struct object *const *)node;
    struct object *wanted = context;
    (void)visit;
    if (object->memory.device == wanted->memory.device)
        wanted->handle = object->handle;
}

struct object object_remove_memory_of(VkDevice device)
{
    struct object wanted = {.memory.device = device};
    pthread_mutex_lock(&lock);
    twalk_r(objects, look_for_memory, &wanted);
    pthread_mutex_unlock(&lock);
    return object_remove(wanted.handle);
}

void *chained(const void *chain, VkStructureType type)
{
    VkBaseOutStructure *link = (VkBaseOutStructure *)chain;
    while (link && link->sType != type)
        link = link->pNext;
    return link;
}

VkResult injected(const char *function)
{
    enum { CUDA_OUT_OF_MEMORY = 2 }; /* the rules name errors as CUDA does */
    int error = 0;

    pthread_mutex_lock(&lock);
    for (int i = 0; i < config.failures.count; i++) {
        struct failure *rule = &config.failures.rules[i];
        if (fnmatch(rule->pattern, function, 0) == 0 && ++rule->seen >= rule->first &&
            rule->seen <= rule->last && !error)
            error = rule->error;
    }
    pthread_mutex_unlock(&lock);
    if (!error)
        return VK_SUCCESS;
    dprintf(STDERR_FILENO, "simgpu: making %s fail\n", function);
    if (error == FAIL_HANG)
        for (;;)
            pause();
    if (error < 0)
        (void)raise(error == FAIL_SEGV ? SIGSEGV : SIGKILL);
    return error == CUDA_OUT_OF_MEMORY ? VK_ERROR_OUT_OF_DEVICE_MEMORY
                                       : VK_ERROR_OUT_OF_HOST_MEMORY;
}
