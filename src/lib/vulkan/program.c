#include "lib/vulkan/program.h"

#include "base/system.h"

#include <string.h>

static const struct program known[] = {
    {.engine = "DXVK", .manages_memory = true},
    {.engine = "vkd3d", .manages_memory = true},
    {.engine = "FNA3D", .manages_memory = true},
    {.application = "ggml-vulkan", .retries_outside_bar = true}, /* llama.cpp and its kin */
    {.engine = "libavutil", .marks_all_exportable = true},       /* ffmpeg */
};

static bool starts_with(const char *given, const char *name)
{
    return given && name && strncasecmp(given, name, strlen(name)) == 0;
}

struct program program_recognise(const VkApplicationInfo *info)
{
    for (size_t i = 0; info && i < COUNT(known); i++)
        if (starts_with(info->pEngineName, known[i].engine) ||
            starts_with(info->pApplicationName, known[i].application))
            return known[i];
    return (struct program){0};
}
