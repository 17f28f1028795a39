#include "heap/arguments.h"

#include <stdlib.h>
#include <string.h>

#include "heap/map.h"

enum { EXTRA_END, EXTRA_BUFFER, EXTRA_SIZE };

/* A tiled kernel reads one operand again for each tile of the other. A launch does not say how
 * many tiles there are; this is typical of convolutions and attention. */
enum { TILED_CROSSINGS = 6 };

/* The parameters of one function that are wide enough to hold a pointer. */
struct layout {
    unsigned crossings;
    size_t count;
    struct wide_param {
        size_t index, size;
    } params[];
};

static struct map layouts;

static bool is_tiled(const char *name)
{
    static const char *const words[] = {"gemm",  "cutlass",  "xmma",     "fprop",     "dgrad",
                                        "wgrad", "conv2d",   "convolve", "fmha",      "flash",
                                        "sdpa",  "winograd", "matmul",   "mul_mat_q", "attn"};

    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        if (strcasestr(name, words[i]))
            return true;
    return false;
}

static struct layout *describe(CUfunction function)
{
    size_t offset, size, count = 0;
    const char *name = NULL;
    /* A launch takes either kind of handle, and the other kind's queries refuse it. */
    CUresult first = cu.cuFuncGetParamInfo ? cu.cuFuncGetParamInfo(function, 0, &offset, &size)
                                           : CUDA_ERROR_NOT_SUPPORTED;
    bool plain = first == CUDA_SUCCESS;
    CUresult (*param_info)(CUfunction, size_t, size_t *, size_t *) =
        plain ? cu.cuFuncGetParamInfo : cu.cuKernelGetParamInfo;
    CUresult (*get_name)(const char **, CUfunction) = plain ? cu.cuFuncGetName : cu.cuKernelGetName;

    while (param_info && param_info(function, count, &offset, &size) == CUDA_SUCCESS)
        count++;
    struct layout *layout = calloc(1, sizeof *layout + count * sizeof *layout->params);
    if (!layout)
        return NULL;
    for (size_t index = 0; index < count; index++)
        if (param_info(function, index, &offset, &size) == CUDA_SUCCESS &&
            size >= sizeof(CUdeviceptr))
            layout->params[layout->count++] = (struct wide_param){index, size};
    bool named = get_name && get_name(&name, function) == CUDA_SUCCESS && name;
    layout->crossings = named && is_tiled(name) ? TILED_CROSSINGS : 1;
    return layout;
}

static const struct layout *layout_of(CUfunction function)
{
    struct layout *layout = map_get(&layouts, (uintptr_t)function);

    if (!layout && (layout = describe(function)) &&
        !map_put(&layouts, (uintptr_t)function, layout)) {
        free(layout);
        return NULL;
    }
    return layout;
}

static void scan_words(const char *bytes, size_t size, struct arguments *out)
{
    CUdeviceptr word;

    for (size_t at = 0; at + sizeof word <= size && out->count < MAX_POINTERS; at += sizeof word) {
        memcpy(&word, bytes + at, sizeof word);
        /* Most words are counts, which are too small to be worth a look-up. */
        if (word > UINT32_MAX && mapping_at(word))
            out->pointers[out->count++] = word;
    }
}

static void scan_extra(void **extra, struct arguments *out)
{
    const char *buffer = NULL;
    const size_t *size = NULL;

    for (; (uintptr_t)extra[0] != EXTRA_END; extra += 2) {
        if ((uintptr_t)extra[0] == EXTRA_BUFFER)
            buffer = extra[1];
        else if ((uintptr_t)extra[0] == EXTRA_SIZE)
            size = extra[1];
        else
            return; /* We cannot know whether a newer key has a value. */
    }
    if (buffer && size)
        scan_words(buffer, *size, out);
}

void arguments_scan(const struct launch *launch, struct arguments *out)
{
    const struct layout *layout = launch->function ? layout_of(launch->function) : NULL;

    out->count = 0;
    out->crossings = layout ? layout->crossings : 1;
    if (launch->params && layout) {
        for (const struct wide_param *param = layout->params;
             param < layout->params + layout->count; param++)
            scan_words(launch->params[param->index], param->size, out);
    } else if (launch->extra) {
        scan_extra(launch->extra, out);
    }
}

void arguments_forget(void)
{
    for (size_t i = 0; i < layouts.capacity; i++)
        if (layouts.slots[i].key)
            free(layouts.slots[i].value);
    free(layouts.slots);
    layouts = (struct map){0};
}
