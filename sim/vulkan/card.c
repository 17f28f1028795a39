#include "vulkan/card.h"

#include <stdio.h>
#include <string.h>

enum { NVIDIA = 0x10de, DRIVER_ID_NVK = 24, MAX_EXTENSIONS = 512 };

static const char *const own_extensions[] = {
    VK_EXT_MEMORY_BUDGET_EXTENSION_NAME,
    VK_EXT_PCI_BUS_INFO_EXTENSION_NAME, /* by which the loader sorts the cards */
    VK_EXT_MEMORY_PRIORITY_EXTENSION_NAME,
    VK_EXT_PAGEABLE_DEVICE_LOCAL_MEMORY_EXTENSION_NAME,
};
enum { NOT_FOR_PAGING = 2 }; /* the first of those */

bool card_can_page(void)
{
    return !config.switches.vk_split_types;
}

static bool is_among_own(const char *name, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(name, own_extensions[i]) == 0)
            return true;
    return false;
}

bool card_adds_extension(const char *name)
{
    return is_among_own(name, card_can_page() ? COUNT(own_extensions) : NOT_FOR_PAGING);
}

void card_find_paging_features(const void *chain, VkBool32 *out[PAGING_FEATURES])
{
    VkPhysicalDeviceMemoryPriorityFeaturesEXT *priority =
        chained(chain, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_PRIORITY_FEATURES_EXT);
    VkPhysicalDevicePageableDeviceLocalMemoryFeaturesEXT *pageable =
        chained(chain, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PAGEABLE_DEVICE_LOCAL_MEMORY_FEATURES_EXT);

    out[FEATURE_PRIORITY] = priority ? &priority->memoryPriority : NULL;
    out[FEATURE_PAGEABLE] = pageable ? &pageable->pageableDeviceLocalMemory : NULL;
}

VkResult sim_EnumerateDeviceExtensionProperties(VkPhysicalDevice physical, const char *layer,
                                                uint32_t *count, VkExtensionProperties *out)
{
    VkExtensionProperties all[MAX_EXTENSIONS + COUNT(own_extensions)];
    uint32_t listed = MAX_EXTENSIONS, total = 0;
    VkResult result = lavapipe.EnumerateDeviceExtensionProperties(physical, layer, &listed, all);

    if (result != VK_SUCCESS)
        return result;
    for (uint32_t i = 0; i < listed; i++)
        if (!is_among_own(all[i].extensionName, COUNT(own_extensions)))
            all[total++] = all[i];
    for (size_t i = 0; i < COUNT(own_extensions); i++)
        if (card_adds_extension(own_extensions[i])) {
            all[total] = (VkExtensionProperties){.specVersion = 1};
            strcpy(all[total++].extensionName, own_extensions[i]);
        }
    if (!out || *count > total)
        *count = total;
    if (out)
        memcpy(out, all, *count * sizeof *out);
    return *count < total ? VK_INCOMPLETE : VK_SUCCESS;
}

void sim_GetPhysicalDeviceFeatures2(VkPhysicalDevice physical, VkPhysicalDeviceFeatures2 *out)
{
    VkBool32 *features[PAGING_FEATURES];

    lavapipe.GetPhysicalDeviceFeatures2(physical, out);
    card_find_paging_features(out->pNext, features);
    for (int i = 0; i < PAGING_FEATURES; i++)
        if (features[i])
            *features[i] = card_can_page();
}

static void describe(int card, VkPhysicalDeviceProperties *out)
{
    out->vendorID = NVIDIA;
    out->deviceID = card + 1;
    out->deviceType = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
    card_name(card, out->deviceName, sizeof out->deviceName);
}

void sim_GetPhysicalDeviceProperties(VkPhysicalDevice physical, VkPhysicalDeviceProperties *out)
{
    lavapipe.GetPhysicalDeviceProperties(physical, out);
    describe(object_get(physical).card, out);
}

static void name_driver(VkDriverId *id, char name[VK_MAX_DRIVER_NAME_SIZE])
{
    *id = config.switches.vk_nvk ? (VkDriverId)DRIVER_ID_NVK : VK_DRIVER_ID_NVIDIA_PROPRIETARY;
    (void)snprintf(name, VK_MAX_DRIVER_NAME_SIZE, config.switches.vk_nvk ? "NVK" : "NVIDIA");
}

void sim_GetPhysicalDeviceProperties2(VkPhysicalDevice physical, VkPhysicalDeviceProperties2 *out)
{
    int card = object_get(physical).card;
    VkPhysicalDeviceIDProperties *id =
        chained(out, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_ID_PROPERTIES);
    VkPhysicalDeviceDriverProperties *driver =
        chained(out, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRIVER_PROPERTIES);
    VkPhysicalDeviceVulkan11Properties *core_11 =
        chained(out, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES);
    VkPhysicalDeviceVulkan12Properties *core_12 =
        chained(out, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES);
    VkPhysicalDevicePCIBusInfoPropertiesEXT *pci =
        chained(out, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PCI_BUS_INFO_PROPERTIES_EXT);

    lavapipe.GetPhysicalDeviceProperties2(physical, out);
    describe(card, &out->properties);
    if (pci)
        *pci = (VkPhysicalDevicePCIBusInfoPropertiesEXT){pci->sType,     pci->pNext, 0,
                                                         card_bus(card), 0,          0};
    if (id)
        card_uuid(card, id->deviceUUID);
    if (core_11)
        card_uuid(card, core_11->deviceUUID);
    if (driver)
        name_driver(&driver->driverID, driver->driverName);
    if (core_12)
        name_driver(&core_12->driverID, core_12->driverName);
}
