/* What the Vulkan layer assumes of NVIDIA's driver. Prints one finding to a line.
 *
 *   types             the memory types, and which of them each kind of resource accepts
 *   fill [pageable]   how much VRAM can be allocated, and what the budget says then
 *   shader            a shader on a buffer in each memory type: its result and its speed */
#include "kit.h"

#include <err.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "step_spirv.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define OPAQUE_FD VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT
#define COLOUR VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT
#define DEPTH VK_IMAGE_USAGE_DEPTH_STENCIL_ATTACHMENT_BIT

static struct gpu gpu;

static void show_buffer(const char *name, const void *chain)
{
    VkBuffer buffer = gpu_buffer(&gpu, MIB, chain);
    VkMemoryRequirements needs;

    vkGetBufferMemoryRequirements(gpu.device, buffer, &needs);
    printf("%s: types %#x\n", name, needs.memoryTypeBits);
    vkDestroyBuffer(gpu.device, buffer, NULL);
}

static void show_images(void)
{
    static const VkExternalMemoryImageCreateInfo external = {
        VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_IMAGE_CREATE_INFO, NULL, OPAQUE_FD};
    static const struct {
        const char *name;
        VkFormat format;
        VkImageUsageFlags usage;
        VkImageTiling tiling;
        const void *chain;
    } kinds[] = {
        {"linear", VK_FORMAT_R8G8B8A8_UNORM, .usage = VK_IMAGE_USAGE_SAMPLED_BIT,
         .tiling = VK_IMAGE_TILING_LINEAR},
        {"colour", VK_FORMAT_R8G8B8A8_UNORM, .usage = COLOUR},
        {"storage", VK_FORMAT_R8G8B8A8_UNORM, .usage = VK_IMAGE_USAGE_STORAGE_BIT},
        {"compressed", VK_FORMAT_BC7_UNORM_BLOCK, .usage = VK_IMAGE_USAGE_SAMPLED_BIT},
        {"transient", VK_FORMAT_R8G8B8A8_UNORM,
         .usage = COLOUR | VK_IMAGE_USAGE_TRANSIENT_ATTACHMENT_BIT},
        {"exportable", VK_FORMAT_R8G8B8A8_UNORM, .usage = COLOUR, .chain = &external},
        {"D16", VK_FORMAT_D16_UNORM, .usage = DEPTH},
        {"D24 S8", VK_FORMAT_D24_UNORM_S8_UINT, .usage = DEPTH},
        {"D32", VK_FORMAT_D32_SFLOAT, .usage = DEPTH},
        {"D32 S8", VK_FORMAT_D32_SFLOAT_S8_UINT, .usage = DEPTH},
        {"S8", VK_FORMAT_S8_UINT, .usage = DEPTH},
    };

    for (size_t i = 0; i < COUNT(kinds); i++) {
        VkImage image =
            gpu_image(&gpu, 1024, kinds[i].format, kinds[i].usage, kinds[i].tiling, kinds[i].chain);
        VkMemoryRequirements needs = {0};
        if (image)
            vkGetImageMemoryRequirements(gpu.device, image, &needs);
        printf("%s image: types %#x\n", kinds[i].name, needs.memoryTypeBits);
        vkDestroyImage(gpu.device, image, NULL);
    }
}

static void show_types(void)
{
    for (uint32_t i = 0; i < gpu.memory.memoryTypeCount; i++) {
        VkMemoryType type = gpu.memory.memoryTypes[i];
        printf("type %u: flags %#x, heap %u of %lu MiB\n", i, type.propertyFlags, type.heapIndex,
               gpu.memory.memoryHeaps[type.heapIndex].size / MIB);
    }
    show_buffer("buffer", NULL);
    show_buffer("exportable buffer",
                &(VkExternalMemoryBufferCreateInfo){
                    VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_BUFFER_CREATE_INFO, NULL, OPAQUE_FD});
    show_images();
}

/* A driver that pages takes RAM for what goes past the card, so this stops just past it. */
static void fill(void)
{
    enum { PIECES_IN_HEAP = 64, PIECES = PIECES_IN_HEAP + 1 };
    uint64_t heap = gpu.memory.memoryHeaps[0].size, before = gpu_vram_left(&gpu);
    VkMemoryAllocateInfo info = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, NULL,
                                 heap / PIECES_IN_HEAP, gpu_type(&gpu, ~0U, VRAM)};
    VkDeviceMemory pieces[PIECES];
    VkResult result = VK_SUCCESS;
    int count = 0;

    if (heap - before > heap / 4)
        errx(SKIPPED, "other programs hold over a quarter of the card");
    while (count < PIECES && !(result = vkAllocateMemory(gpu.device, &info, NULL, &pieces[count])))
        count++;
    printf(
        "heap %lu MiB, budget %lu MiB: got %lu MiB, then result %d with %lu MiB of budget left\n",
        heap / MIB, before / MIB, count * info.allocationSize / MIB, result,
        gpu_vram_left(&gpu) / MIB);
    while (count--)
        vkFreeMemory(gpu.device, pieces[count], NULL);
}

struct shader {
    VkDescriptorSetLayout set_layout;
    VkPipelineLayout layout;
    VkPipeline pipeline;
    VkDescriptorPool pool;
    VkDescriptorSet set;
};

static struct shader shader_open(void)
{
    VkDescriptorSetLayoutBinding binding = {0, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1,
                                            VK_SHADER_STAGE_COMPUTE_BIT, NULL};
    VkDescriptorSetLayoutCreateInfo set_layout = {
        VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO, NULL, 0, 1, &binding};
    VkShaderModuleCreateInfo module = {VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, NULL, 0,
                                       sizeof step_spirv, step_spirv};
    VkDescriptorPoolSize size = {VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1};
    VkDescriptorPoolCreateInfo pool = {
        VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO, NULL, 0, 1, 1, &size};
    VkComputePipelineCreateInfo pipeline = {
        .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
        .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                  .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                  .pName = "main"}};
    struct shader out;
    VkPipelineLayoutCreateInfo layout = {.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                         .setLayoutCount = 1,
                                         .pSetLayouts = &out.set_layout};

    MUST(vkCreateDescriptorSetLayout(gpu.device, &set_layout, NULL, &out.set_layout));
    MUST(vkCreatePipelineLayout(gpu.device, &layout, NULL, &out.layout));
    MUST(vkCreateShaderModule(gpu.device, &module, NULL, &pipeline.stage.module));
    pipeline.layout = out.layout;
    MUST(vkCreateComputePipelines(gpu.device, NULL, 1, &pipeline, NULL, &out.pipeline));
    vkDestroyShaderModule(gpu.device, pipeline.stage.module, NULL);
    MUST(vkCreateDescriptorPool(gpu.device, &pool, NULL, &out.pool));
    VkDescriptorSetAllocateInfo set = {VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO, NULL,
                                       out.pool, 1, &out.set_layout};
    MUST(vkAllocateDescriptorSets(gpu.device, &set, &out.set));
    return out;
}

static void shader_close(const struct shader *shader)
{
    vkDestroyDescriptorPool(gpu.device, shader->pool, NULL);
    vkDestroyPipeline(gpu.device, shader->pipeline, NULL);
    vkDestroyPipelineLayout(gpu.device, shader->layout, NULL);
    vkDestroyDescriptorSetLayout(gpu.device, shader->set_layout, NULL);
}

/* Fills the buffer with 7, runs the shader over it, and returns the milliseconds that took. */
static double shader_run(const struct shader *shader, VkBuffer buffer, uint64_t bytes)
{
    VkWriteDescriptorSet write = {.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                  .dstSet = shader->set,
                                  .descriptorCount = 1,
                                  .descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                                  .pBufferInfo = &(VkDescriptorBufferInfo){buffer, 0, bytes}};
    VkPipelineBindPoint compute = VK_PIPELINE_BIND_POINT_COMPUTE;
    struct timespec start, end;

    vkUpdateDescriptorSets(gpu.device, 1, &write, 0, NULL);
    VkCommandBuffer commands = gpu_begin(&gpu);
    vkCmdFillBuffer(commands, buffer, 0, bytes, 7);
    gpu_barrier(commands);
    vkCmdBindPipeline(commands, compute, shader->pipeline);
    vkCmdBindDescriptorSets(commands, compute, shader->layout, 0, 1, &shader->set, 0, NULL);
    vkCmdDispatch(commands, bytes / 4 / 256, 1, 1);
    clock_gettime(CLOCK_MONOTONIC, &start);
    gpu_finish(&gpu, commands);
    clock_gettime(CLOCK_MONOTONIC, &end);
    return (end.tv_sec - start.tv_sec) * 1e3 + (end.tv_nsec - start.tv_nsec) / 1e6;
}

static bool is_right(VkBuffer buffer, uint64_t bytes)
{
    struct window window = window_open(&gpu, bytes);
    VkCommandBuffer commands = gpu_begin(&gpu);
    bool right = true;

    vkCmdCopyBuffer(commands, buffer, window.buffer, 1, &(VkBufferCopy){.size = bytes});
    gpu_finish(&gpu, commands);
    for (uint32_t i = 0; i < bytes / 4; i++)
        right &= window.words[i] == 7 * 3 + i + 1;
    window_close(&gpu, window);
    return right;
}

static void shade_in(const struct shader *shader, uint32_t type)
{
    uint64_t share = gpu.memory.memoryHeaps[0].size / 64 / MIB * MIB;
    uint64_t bytes = share < MIB ? MIB : share < 128 * MIB ? share : 128 * MIB;
    VkBuffer buffer = gpu_buffer(&gpu, bytes, NULL);
    VkDeviceMemory memory = NULL;
    VkMemoryRequirements needs;

    vkGetBufferMemoryRequirements(gpu.device, buffer, &needs);
    VkMemoryAllocateInfo info = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, NULL, needs.size, type};
    if (needs.memoryTypeBits >> type & 1) {
        printf("type %u, flags %#x: ", type, gpu.memory.memoryTypes[type].propertyFlags);
        VkResult result = vkAllocateMemory(gpu.device, &info, NULL, &memory);
        if (result == VK_SUCCESS) {
            MUST(vkBindBufferMemory(gpu.device, buffer, memory, 0));
            shader_run(shader, buffer, bytes); /* The first run may compile, or map pages. */
            double milliseconds = shader_run(shader, buffer, bytes);
            printf("%s, %lu MiB in %.2f ms\n", is_right(buffer, bytes) ? "right" : "WRONG",
                   bytes / MIB, milliseconds);
            vkFreeMemory(gpu.device, memory, NULL);
        } else {
            printf("refused with %d\n", result);
        }
    }
    vkDestroyBuffer(gpu.device, buffer, NULL);
}

static void shade_in_each_type(void)
{
    struct shader shader = shader_open();

    for (uint32_t type = 0; type < gpu.memory.memoryTypeCount; type++)
        shade_in(&shader, type);
    shader_close(&shader);
}

int main(int argc, char **argv)
{
    const char *name = argc > 1 ? argv[1] : "";
    bool pageable = argc == 3 && strcmp(argv[2], "pageable") == 0;
    void (*experiment)(void) = strcmp(name, "types") == 0    ? show_types
                               : strcmp(name, "fill") == 0   ? fill
                               : strcmp(name, "shader") == 0 ? shade_in_each_type
                                                             : NULL;

    if (!experiment || argc != 2 + pageable)
        errx(2, "give types, fill, fill pageable or shader");
    gpu = gpu_open((struct gpu_choice){.pageable = pageable});
    experiment();
    gpu_close(&gpu);
    return 0;
}
