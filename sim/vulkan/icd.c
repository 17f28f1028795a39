/* The driver as Vulkan's loader sees it: look-ups, instances and devices. Being a driver and not a
 * layer, it is below every layer, whoever turns that on. */
#include "vulkan/card.h"
#include "vulkan/memory.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define EXPORT __attribute__((visibility("default")))

enum { INTERFACE_VERSION = 5, MAX_EXTENSIONS = 512 };

static PFN_vkGetInstanceProcAddr instance_lookup, physical_device_lookup;
static VkResult (*negotiate)(uint32_t *version);

static bool is_named(const char *name, const char *ours)
{
    size_t length = strlen(ours);
    return strncmp(name, ours, length) == 0 && (!name[length] || strcmp(name + length, "KHR") == 0);
}

static PFN_vkVoidFunction replace(const char *name, PFN_vkVoidFunction real)
{
#define REPLACE(function)                           \
    if (real && is_named(name, "vk" #function)) {   \
        lavapipe.function = (PFN_vk##function)real; \
        return (PFN_vkVoidFunction)sim_##function;  \
    }
    REPLACED(REPLACE)
    return real;
}

static void load(void)
{
    void *library = dlopen("libvulkan_lvp.so", RTLD_NOW);
    if (!library) {
        dprintf(STDERR_FILENO, "simgpu: --vulkan needs Mesa's lavapipe: %s\n", dlerror());
        return;
    }
    if (!machine_open())
        return;
    config = machine_open()->config;
    instance_lookup = dlsym(library, "vk_icdGetInstanceProcAddr");
    physical_device_lookup = dlsym(library, "vk_icdGetPhysicalDeviceProcAddr");
    negotiate = dlsym(library, "vk_icdNegotiateLoaderICDInterfaceVersion");
}

EXPORT VkResult vk_icdNegotiateLoaderICDInterfaceVersion(uint32_t *version)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    if (*version > INTERFACE_VERSION)
        *version = INTERFACE_VERSION;
    return negotiate && config.card_count ? negotiate(version) : VK_ERROR_INCOMPATIBLE_DRIVER;
}

EXPORT PFN_vkVoidFunction vk_icdGetInstanceProcAddr(VkInstance instance, const char *name)
{
    return replace(name, instance_lookup(instance, name));
}

EXPORT PFN_vkVoidFunction vk_icdGetPhysicalDeviceProcAddr(VkInstance instance, const char *name)
{
    return physical_device_lookup ? replace(name, physical_device_lookup(instance, name)) : NULL;
}

static void set_priority(VkDevice device, VkDeviceMemory memory, float priority)
{
    (void)device, (void)memory, (void)priority;
}

PFN_vkVoidFunction sim_GetDeviceProcAddr(VkDevice device, const char *name)
{
    if (strcmp(name, "vkSetDeviceMemoryPriorityEXT") == 0 && card_can_page())
        return (PFN_vkVoidFunction)set_priority;
    return replace(name, lavapipe.GetDeviceProcAddr(device, name));
}

VkResult sim_CreateInstance(const VkInstanceCreateInfo *info,
                            const VkAllocationCallbacks *allocator, VkInstance *out)
{
    struct object object = {0};
    for (int card = 0; card < config.card_count; card++) {
        VkResult result = lavapipe.CreateInstance(info, allocator, &object.instances[card]);
        if (result != VK_SUCCESS)
            return result;
    }
    object.handle = *out = object.instances[0];
    object_add(object);
    return VK_SUCCESS;
}

void sim_DestroyInstance(VkInstance instance, const VkAllocationCallbacks *allocator)
{
    struct object object = object_remove(instance);
    for (int card = 0; card < config.card_count; card++)
        lavapipe.DestroyInstance(object.instances[card], allocator);
}

VkResult sim_EnumeratePhysicalDevices(VkInstance instance, uint32_t *count, VkPhysicalDevice *out)
{
    struct object object = object_get(instance);
    uint32_t cards = config.card_count, one = 1;

    if (!out || *count > cards)
        *count = cards;
    for (uint32_t card = 0; out && card < *count; card++) {
        VkResult result =
            lavapipe.EnumeratePhysicalDevices(object.instances[card], &one, &out[card]);
        if (result != VK_SUCCESS)
            return result;
        object_add((struct object){.handle = out[card], .card = (int)card});
    }
    return *count < cards ? VK_INCOMPLETE : VK_SUCCESS;
}

VkResult sim_EnumeratePhysicalDeviceGroups(VkInstance instance, uint32_t *count,
                                           VkPhysicalDeviceGroupProperties *out)
{
    VkPhysicalDevice cards[MAX_CARDS] = {0};
    VkResult result = sim_EnumeratePhysicalDevices(instance, count, out ? cards : NULL);

    for (uint32_t i = 0; out && i < *count; i++) {
        out[i].physicalDeviceCount = 1;
        out[i].physicalDevices[0] = cards[i];
        out[i].subsetAllocation = VK_FALSE;
    }
    return result;
}

/* Lavapipe would refuse the extensions and features that only we provide, so it is not shown them.
 */
VkResult sim_CreateDevice(VkPhysicalDevice physical, const VkDeviceCreateInfo *info,
                          const VkAllocationCallbacks *allocator, VkDevice *out)
{
    const char *names[MAX_EXTENSIONS];
    VkDeviceCreateInfo passed = *info;
    VkBool32 *features[PAGING_FEATURES], asked[PAGING_FEATURES] = {0};
    VkResult result = injected("vkCreateDevice");

    if (result != VK_SUCCESS)
        return result;
    passed.ppEnabledExtensionNames = names;
    passed.enabledExtensionCount = 0;
    for (uint32_t i = 0; i < info->enabledExtensionCount && i < MAX_EXTENSIONS; i++)
        if (!card_adds_extension(info->ppEnabledExtensionNames[i]))
            names[passed.enabledExtensionCount++] = info->ppEnabledExtensionNames[i];
    card_find_paging_features(info->pNext, features);
    for (int i = 0; i < PAGING_FEATURES && card_can_page(); i++)
        if (features[i] && (asked[i] = *features[i]))
            *features[i] = VK_FALSE;
    result = lavapipe.CreateDevice(physical, &passed, allocator, out);
    for (int i = 0; i < PAGING_FEATURES; i++)
        if (asked[i])
            *features[i] = VK_TRUE;
    if (result == VK_SUCCESS)
        object_add((struct object){
            .handle = *out, .card = object_get(physical).card, .pages = asked[FEATURE_PAGEABLE]});
    return result;
}

void sim_DestroyDevice(VkDevice device, const VkAllocationCallbacks *allocator)
{
    if (!device)
        return;
    memory_release_all(device);
    object_remove(device);
    lavapipe.DestroyDevice(device, allocator);
}
