#include "kit.h"

#include <err.h>
#include <string.h>

enum { NVIDIA = 0x10de, MAX_CARDS = 32, MAX_EXTENSIONS = 1024 };

void must(VkResult result, const char *call)
{
    if (result != VK_SUCCESS)
        errx(1, "%s gave %d", call, result);
}

static VkPhysicalDevice find_card(VkInstance instance, unsigned number)
{
    VkPhysicalDevice all[MAX_CARDS];
    uint32_t count = MAX_CARDS;

    if (vkEnumeratePhysicalDevices(instance, &count, all) < 0)
        count = 0;
    for (uint32_t i = 0; i < count; i++) {
        VkPhysicalDeviceProperties about;
        vkGetPhysicalDeviceProperties(all[i], &about);
        if (about.vendorID == NVIDIA && number-- == 0)
            return all[i];
    }
    errx(SKIPPED, "Vulkan shows no such NVIDIA card");
}

static bool has_extension(VkPhysicalDevice physical, const char *name)
{
    static _Thread_local VkExtensionProperties all[MAX_EXTENSIONS];
    uint32_t count = MAX_EXTENSIONS;

    MUST(vkEnumerateDeviceExtensionProperties(physical, NULL, &count, all));
    for (uint32_t i = 0; i < count; i++)
        if (strcmp(all[i].extensionName, name) == 0)
            return true;
    return false;
}

static void open_device(struct gpu *gpu, struct gpu_choice choice)
{
    const char *extensions[] = {VK_KHR_EXTERNAL_MEMORY_FD_EXTENSION_NAME,
                                VK_EXT_MEMORY_PRIORITY_EXTENSION_NAME,
                                VK_EXT_PAGEABLE_DEVICE_LOCAL_MEMORY_EXTENSION_NAME};
    VkPhysicalDevicePageableDeviceLocalMemoryFeaturesEXT pageable = {
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PAGEABLE_DEVICE_LOCAL_MEMORY_FEATURES_EXT, NULL, VK_TRUE};
    /* NVIDIA's first family of queues can do everything. */
    VkDeviceQueueCreateInfo queue = {.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                     .queueCount = 1,
                                     .pQueuePriorities = &(float){1}};
    VkDeviceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                               .queueCreateInfoCount = 1,
                               .pQueueCreateInfos = &queue,
                               .enabledExtensionCount = !choice.vulkan_1_0,
                               .ppEnabledExtensionNames = extensions};
    VkCommandPoolCreateInfo pool = {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO};

    if (choice.pageable) {
        if (!has_extension(gpu->physical, extensions[2]))
            errx(SKIPPED, "this card has no %s", extensions[2]);
        info.pNext = &pageable;
        info.enabledExtensionCount = 3;
    }
    MUST(vkCreateDevice(gpu->physical, &info, NULL, &gpu->device));
    vkGetDeviceQueue(gpu->device, 0, 0, &gpu->queue);
    MUST(vkCreateCommandPool(gpu->device, &pool, NULL, &gpu->pool));
}

struct gpu gpu_open(struct gpu_choice choice)
{
    VkApplicationInfo application = {.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                     .pApplicationName = choice.application,
                                     .pEngineName = choice.engine,
                                     .apiVersion = VK_API_VERSION_1_2};
    VkInstanceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                 .pApplicationInfo = choice.vulkan_1_0 ? NULL : &application};
    struct gpu gpu;

    if (vkCreateInstance(&info, NULL, &gpu.instance) != VK_SUCCESS)
        errx(SKIPPED, "Vulkan has no driver");
    gpu.physical = find_card(gpu.instance, choice.card);
    vkGetPhysicalDeviceMemoryProperties(gpu.physical, &gpu.memory);
    open_device(&gpu, choice);
    return gpu;
}

void gpu_close(struct gpu *gpu)
{
    vkDestroyCommandPool(gpu->device, gpu->pool, NULL);
    vkDestroyDevice(gpu->device, NULL);
    vkDestroyInstance(gpu->instance, NULL);
}

uint32_t gpu_type(const struct gpu *gpu, uint32_t type_bits, VkMemoryPropertyFlags flags)
{
    for (uint32_t type = 0; type < gpu->memory.memoryTypeCount; type++)
        if (type_bits >> type & 1 && (gpu->memory.memoryTypes[type].propertyFlags & flags) == flags)
            return type;
    return NO_TYPE;
}

uint64_t gpu_vram_left(const struct gpu *gpu)
{
    VkPhysicalDeviceMemoryBudgetPropertiesEXT budget = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_BUDGET_PROPERTIES_EXT};
    VkPhysicalDeviceMemoryProperties2 memory = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_PROPERTIES_2, .pNext = &budget};

    vkGetPhysicalDeviceMemoryProperties2(gpu->physical, &memory);
    return budget.heapBudget[0] > budget.heapUsage[0] ? budget.heapBudget[0] - budget.heapUsage[0]
                                                      : 0;
}

VkBuffer gpu_buffer(const struct gpu *gpu, uint64_t bytes, const void *chain)
{
    VkBufferCreateInfo info = {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                               .pNext = chain,
                               .size = bytes,
                               .usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                                        VK_BUFFER_USAGE_TRANSFER_DST_BIT |
                                        VK_BUFFER_USAGE_STORAGE_BUFFER_BIT};
    VkBuffer buffer;

    MUST(vkCreateBuffer(gpu->device, &info, NULL, &buffer));
    return buffer;
}

VkImage gpu_image(const struct gpu *gpu, uint32_t height, VkFormat format, VkImageUsageFlags usage,
                  VkImageTiling tiling, const void *chain)
{
    VkImageCreateInfo info = {.sType = VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO,
                              .pNext = chain,
                              .imageType = VK_IMAGE_TYPE_2D,
                              .format = format,
                              .extent = {1024, height, 1},
                              .mipLevels = 1,
                              .arrayLayers = 1,
                              .samples = VK_SAMPLE_COUNT_1_BIT,
                              .tiling = tiling,
                              .usage = usage};
    VkImageFormatProperties limits;
    VkImage image = NULL;

    if (vkGetPhysicalDeviceImageFormatProperties(gpu->physical, format, info.imageType, tiling,
                                                 usage, 0, &limits) == VK_SUCCESS)
        MUST(vkCreateImage(gpu->device, &info, NULL, &image));
    return image;
}

struct window window_open(const struct gpu *gpu, uint64_t bytes)
{
    struct window window = {.buffer = gpu_buffer(gpu, bytes, NULL)};
    VkMemoryRequirements needs;

    vkGetBufferMemoryRequirements(gpu->device, window.buffer, &needs);
    VkMemoryAllocateInfo info = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, NULL, needs.size,
                                 gpu_type(gpu, needs.memoryTypeBits, MAPPABLE)};
    MUST(vkAllocateMemory(gpu->device, &info, NULL, &window.memory));
    MUST(vkBindBufferMemory(gpu->device, window.buffer, window.memory, 0));
    MUST(vkMapMemory(gpu->device, window.memory, 0, bytes, 0, (void **)&window.words));
    return window;
}

void window_close(const struct gpu *gpu, struct window window)
{
    vkDestroyBuffer(gpu->device, window.buffer, NULL);
    vkFreeMemory(gpu->device, window.memory, NULL);
}

VkCommandBuffer gpu_begin(const struct gpu *gpu)
{
    VkCommandBufferAllocateInfo info = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                        .commandPool = gpu->pool,
                                        .commandBufferCount = 1};
    VkCommandBufferBeginInfo begin = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    VkCommandBuffer commands;

    MUST(vkAllocateCommandBuffers(gpu->device, &info, &commands));
    MUST(vkBeginCommandBuffer(commands, &begin));
    return commands;
}

void gpu_barrier(VkCommandBuffer commands)
{
    VkMemoryBarrier barrier = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, NULL, VK_ACCESS_MEMORY_WRITE_BIT,
                               VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT};

    vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT,
                         VK_PIPELINE_STAGE_ALL_COMMANDS_BIT | VK_PIPELINE_STAGE_HOST_BIT, 0, 1,
                         &barrier, 0, NULL, 0, NULL);
}

void gpu_finish(const struct gpu *gpu, VkCommandBuffer commands)
{
    VkSubmitInfo submit = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                           .commandBufferCount = 1,
                           .pCommandBuffers = &commands};

    gpu_barrier(commands);
    MUST(vkEndCommandBuffer(commands));
    MUST(vkQueueSubmit(gpu->queue, 1, &submit, NULL));
    MUST(vkQueueWaitIdle(gpu->queue));
    vkFreeCommandBuffers(gpu->device, gpu->pool, 1, &commands);
}
