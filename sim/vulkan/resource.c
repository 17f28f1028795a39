/* Buffers and images: which memory types each accepts, and the check that a binding keeps to it. */
#include "vulkan/memory.h"

static uint32_t buffer_bits(const VkBufferCreateInfo *info)
{
    const VkExternalMemoryBufferCreateInfo *external =
        chained(info, VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_BUFFER_CREATE_INFO);

    return memory_type_bits(KIND_LINEAR, config.switches.vk_vram_only == VRAM_ONLY_EXTERNAL &&
                                             external && external->handleTypes);
}

static enum kind image_kind(const VkImageCreateInfo *info)
{
    if (info->tiling == VK_IMAGE_TILING_LINEAR)
        return KIND_LINEAR;
    switch (info->format) {
    case VK_FORMAT_D16_UNORM:
    case VK_FORMAT_D16_UNORM_S8_UINT:
        return KIND_D16;
    case VK_FORMAT_X8_D24_UNORM_PACK32:
    case VK_FORMAT_D24_UNORM_S8_UINT:
        return KIND_D24;
    case VK_FORMAT_D32_SFLOAT:
        return KIND_D32;
    case VK_FORMAT_D32_SFLOAT_S8_UINT:
        return KIND_D32_S8;
    case VK_FORMAT_S8_UINT:
        return KIND_S8;
    default:
        return KIND_COLOUR;
    }
}

static uint32_t image_bits(const VkImageCreateInfo *info)
{
    const VkExternalMemoryImageCreateInfo *external =
        chained(info, VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_IMAGE_CREATE_INFO);
    bool vram_only = config.switches.vk_vram_only == VRAM_ONLY_EXTERNAL
                         ? external && external->handleTypes
                         : config.switches.vk_vram_only == VRAM_ONLY_TRANSIENT &&
                               info->usage & VK_IMAGE_USAGE_TRANSIENT_ATTACHMENT_BIT;

    return memory_type_bits(image_kind(info), vram_only);
}

static void check_binding(const char *function, const void *resource, VkDeviceMemory memory)
{
    uint32_t accepted = object_get(resource).type_bits, type = object_get(memory).memory.type;

    /* An image that is bound to a swapchain has no memory of its own. */
    if (memory && !(accepted >> type & 1))
        broken_rule("%s: the resource accepts the memory types %#x, but not type %u", function,
                    accepted, type);
}

/* Vulkan has the same seven functions for buffers and for images. */
#define RESOURCE_FUNCTIONS(Resource, field, bits_of)                                               \
    VkResult sim_Create##Resource(VkDevice device, const Vk##Resource##CreateInfo *info,           \
                                  const VkAllocationCallbacks *allocator, Vk##Resource *out)       \
    {                                                                                              \
        VkResult result = injected("vkCreate" #Resource);                                          \
        if (result == VK_SUCCESS)                                                                  \
            result = lavapipe.Create##Resource(device, info, allocator, out);                      \
        if (result == VK_SUCCESS)                                                                  \
            object_add((struct object){.handle = *out, .type_bits = bits_of(info)});               \
        return result;                                                                             \
    }                                                                                              \
    void sim_Destroy##Resource(VkDevice device, Vk##Resource resource,                             \
                               const VkAllocationCallbacks *allocator)                             \
    {                                                                                              \
        object_remove(resource);                                                                   \
        lavapipe.Destroy##Resource(device, resource, allocator);                                   \
    }                                                                                              \
    void sim_Get##Resource##MemoryRequirements(VkDevice device, Vk##Resource resource,             \
                                               VkMemoryRequirements *out)                          \
    {                                                                                              \
        lavapipe.Get##Resource##MemoryRequirements(device, resource, out);                         \
        out->memoryTypeBits = object_get(resource).type_bits;                                      \
    }                                                                                              \
    void sim_Get##Resource##MemoryRequirements2(VkDevice device,                                   \
                                                const Vk##Resource##MemoryRequirementsInfo2 *info, \
                                                VkMemoryRequirements2 *out)                        \
    {                                                                                              \
        lavapipe.Get##Resource##MemoryRequirements2(device, info, out);                            \
        out->memoryRequirements.memoryTypeBits = object_get(info->field).type_bits;                \
    }                                                                                              \
    void sim_GetDevice##Resource##MemoryRequirements(                                              \
        VkDevice device, const VkDevice##Resource##MemoryRequirements *info,                       \
        VkMemoryRequirements2 *out)                                                                \
    {                                                                                              \
        lavapipe.GetDevice##Resource##MemoryRequirements(device, info, out);                       \
        out->memoryRequirements.memoryTypeBits = bits_of(info->pCreateInfo);                       \
    }                                                                                              \
    VkResult sim_Bind##Resource##Memory(VkDevice device, Vk##Resource resource,                    \
                                        VkDeviceMemory memory, VkDeviceSize offset)                \
    {                                                                                              \
        check_binding("vkBind" #Resource "Memory", resource, memory);                              \
        return lavapipe.Bind##Resource##Memory(device, resource, memory, offset);                  \
    }                                                                                              \
    VkResult sim_Bind##Resource##Memory2(VkDevice device, uint32_t count,                          \
                                         const VkBind##Resource##MemoryInfo *binds)                \
    {                                                                                              \
        for (uint32_t i = 0; i < count; i++)                                                       \
            check_binding("vkBind" #Resource "Memory2", binds[i].field, binds[i].memory);          \
        return lavapipe.Bind##Resource##Memory2(device, count, binds);                             \
    }

RESOURCE_FUNCTIONS(Buffer, buffer, buffer_bits)
RESOURCE_FUNCTIONS(Image, image, image_bits)
