#include "vulkan/memory.h"

#include <sys/param.h>
#include <unistd.h>

#define LOCAL VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT
#define MAPPABLE (VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT)

enum { HEAP_VRAM, HEAP_RAM, HEAP_BAR };
/* These follow the types that have no flags. */
enum { TYPE_VRAM, TYPE_COHERENT, TYPE_CACHED, TYPE_BAR, FLAGGED_TYPES };

/* What this process has in each heap. The BAR is a window on VRAM, so its bytes are in both. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint64_t held[PLACES], in_bar[MAX_CARDS];

static uint32_t flagless_types(void)
{
    return config.switches.vk_split_types ? KINDS : 1;
}

static uint32_t type_bit(int flagged)
{
    return 1U << (flagless_types() + flagged);
}

uint32_t memory_type_bits(enum kind kind, bool vram_only)
{
    uint32_t bits = type_bit(TYPE_VRAM);

    if (vram_only)
        return bits;
    if (kind == KIND_LINEAR)
        bits |= type_bit(TYPE_COHERENT) | type_bit(TYPE_CACHED) | type_bit(TYPE_BAR);
    return bits | 1U << (config.switches.vk_split_types ? kind : 0);
}

static uint64_t machine_ram(void)
{
    return config.ram ? config.ram : (uint64_t)sysconf(_SC_PHYS_PAGES) * getpagesize();
}

static uint64_t usable_vram(int card)
{
    return config.vram[card] - MIN(config.vram[card], config.switches.unusable);
}

static VkPhysicalDeviceMemoryProperties layout(int card)
{
    bool small_bar = config.switches.vk_bar < config.vram[card];
    VkPhysicalDeviceMemoryProperties out = {
        .memoryTypeCount = flagless_types() + FLAGGED_TYPES,
        .memoryHeapCount = small_bar ? 3 : 2,
        .memoryHeaps = {[HEAP_VRAM] = {config.vram[card], VK_MEMORY_HEAP_DEVICE_LOCAL_BIT},
                        [HEAP_RAM] = {machine_ram() / 4 * 3, 0}}};
    VkMemoryType *flagged = out.memoryTypes + flagless_types();

    if (small_bar)
        out.memoryHeaps[HEAP_BAR] =
            (VkMemoryHeap){config.switches.vk_bar, VK_MEMORY_HEAP_DEVICE_LOCAL_BIT};
    for (uint32_t i = 0; i < flagless_types(); i++)
        out.memoryTypes[i] = (VkMemoryType){0, HEAP_RAM};
    flagged[TYPE_VRAM] = (VkMemoryType){LOCAL, HEAP_VRAM};
    flagged[TYPE_COHERENT] = (VkMemoryType){MAPPABLE, HEAP_RAM};
    flagged[TYPE_CACHED] = (VkMemoryType){MAPPABLE | VK_MEMORY_PROPERTY_HOST_CACHED_BIT, HEAP_RAM};
    flagged[TYPE_BAR] = (VkMemoryType){LOCAL | MAPPABLE, small_bar ? HEAP_BAR : HEAP_VRAM};
    return out;
}

void sim_GetPhysicalDeviceMemoryProperties(VkPhysicalDevice physical,
                                           VkPhysicalDeviceMemoryProperties *out)
{
    *out = layout(object_get(physical).card);
}

void sim_GetPhysicalDeviceMemoryProperties2(VkPhysicalDevice physical,
                                            VkPhysicalDeviceMemoryProperties2 *out)
{
    int card = object_get(physical).card;
    VkPhysicalDeviceMemoryBudgetPropertiesEXT *budget =
        chained(out, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_BUDGET_PROPERTIES_EXT);

    out->memoryProperties = layout(card);
    if (!budget)
        return;
    const VkMemoryHeap *heaps = out->memoryProperties.memoryHeaps;
    pthread_mutex_lock(&lock);
    uint64_t others = machine_used(card) - held[card];
    *budget = (VkPhysicalDeviceMemoryBudgetPropertiesEXT){
        .sType = budget->sType,
        .pNext = budget->pNext,
        .heapBudget = {usable_vram(card) - others, heaps[HEAP_RAM].size, heaps[HEAP_BAR].size},
        .heapUsage = {held[card], held[HOST], in_bar[card]}};
    pthread_mutex_unlock(&lock);
}

/* The caller holds the lock. */
static bool charge(struct object *object, int place, uint64_t bytes)
{
    uint64_t limit = place == HOST ? machine_ram() : usable_vram(place);

    if (place == HOST && config.switches.pin_limit)
        limit = MIN(limit, config.switches.pin_limit);
    if (!machine_join() || !machine_charge(place, bytes, limit))
        return false;
    if (place == HOST && config.ram && machine_used(HOST) > config.ram_available)
        broken_rule("more memory was pinned than the %llu MiB available: the machine would freeze",
                    (unsigned long long)(config.ram_available / MIB));
    held[place] += bytes;
    object->memory.charged[place] = bytes;
    return true;
}

static uint32_t heap_of(const struct object *object)
{
    return layout(object->card).memoryTypes[object->memory.type].heapIndex;
}

static bool take(struct object *object, uint64_t bytes, bool pages)
{
    uint32_t heap = heap_of(object);
    bool taken = bytes <= layout(object->card).memoryHeaps[heap].size;

    pthread_mutex_lock(&lock);
    if (heap == HEAP_BAR)
        taken = taken && in_bar[object->card] + bytes <= config.switches.vk_bar;
    taken = taken && (charge(object, heap == HEAP_RAM ? HOST : object->card, bytes) ||
                      (pages && heap == HEAP_VRAM && charge(object, HOST, bytes)));
    if (taken && heap == HEAP_BAR)
        in_bar[object->card] += bytes;
    pthread_mutex_unlock(&lock);
    return taken;
}

static void give_back(const struct object *object)
{
    pthread_mutex_lock(&lock);
    if (heap_of(object) == HEAP_BAR)
        in_bar[object->card] -= object->memory.charged[object->card];
    for (int place = 0; place < PLACES; place++)
        if (object->memory.charged[place]) {
            machine_refund(place, object->memory.charged[place]);
            held[place] -= object->memory.charged[place];
        }
    pthread_mutex_unlock(&lock);
}

static bool is_import(const VkMemoryAllocateInfo *info)
{
    const VkImportMemoryFdInfoKHR *fd = chained(info, VK_STRUCTURE_TYPE_IMPORT_MEMORY_FD_INFO_KHR);
    const VkImportMemoryHostPointerInfoEXT *pointer =
        chained(info, VK_STRUCTURE_TYPE_IMPORT_MEMORY_HOST_POINTER_INFO_EXT);

    return (fd && fd->handleType) || (pointer && pointer->handleType);
}

VkResult sim_AllocateMemory(VkDevice device, const VkMemoryAllocateInfo *info,
                            const VkAllocationCallbacks *allocator, VkDeviceMemory *out)
{
    struct object owner = object_get(device);
    struct object object = {.card = owner.card,
                            .memory = {.device = device, .type = info->memoryTypeIndex}};
    VkMemoryAllocateInfo passed = *info;
    VkResult result = injected("vkAllocateMemory");

    if (info->memoryTypeIndex >= layout(object.card).memoryTypeCount)
        broken_rule("vkAllocateMemory: there is no memory type %u", info->memoryTypeIndex);
    if (result != VK_SUCCESS)
        return result;
    if (!is_import(info) && !take(&object, info->allocationSize, owner.pages))
        return VK_ERROR_OUT_OF_DEVICE_MEMORY;
    passed.memoryTypeIndex = 0;
    result = lavapipe.AllocateMemory(device, &passed, allocator, out);
    if (result != VK_SUCCESS) {
        give_back(&object);
        return result;
    }
    object.handle = *out;
    object_add(object);
    return VK_SUCCESS;
}

void sim_FreeMemory(VkDevice device, VkDeviceMemory memory, const VkAllocationCallbacks *allocator)
{
    struct object object = object_remove(memory);

    if (memory && object.memory.device != device)
        broken_rule("vkFreeMemory: this is not live memory of this device");
    give_back(&object);
    lavapipe.FreeMemory(device, memory, allocator);
}

void memory_release_all(VkDevice device)
{
    for (struct object object; (object = object_remove_memory_of(device)).handle;) {
        give_back(&object);
        lavapipe.FreeMemory(device, (VkDeviceMemory)object.handle, NULL);
    }
}

VkResult sim_MapMemory(VkDevice device, VkDeviceMemory memory, VkDeviceSize offset,
                       VkDeviceSize size, VkMemoryMapFlags flags, void **out)
{
    struct object object = object_get(memory);

    if (!(layout(object.card).memoryTypes[object.memory.type].propertyFlags & MAPPABLE))
        broken_rule("vkMapMemory: memory type %u is not host-visible", object.memory.type);
    return lavapipe.MapMemory(device, memory, offset, size, flags, out);
}

VkResult sim_GetMemoryHostPointerPropertiesEXT(VkDevice device,
                                               VkExternalMemoryHandleTypeFlagBits type,
                                               const void *pointer,
                                               VkMemoryHostPointerPropertiesEXT *out)
{
    VkResult result = lavapipe.GetMemoryHostPointerPropertiesEXT(device, type, pointer, out);

    out->memoryTypeBits = type_bit(TYPE_COHERENT) | type_bit(TYPE_CACHED);
    return result;
}
