#include "check/common/forms.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/system.h"
#include "check/common/gpu.h"

/* A window has the border in its middle. A form covers ROWS rows of WIDTH bytes from START on, and
 * the border falls inside a row. A linear form has no gaps between its rows. */
enum { HALF = 64 << 10, WINDOW = 2 * HALF, START = 1000, WIDTH = 900, PITCH = 1024, ROWS = 96 };
enum { BYTE = 0x5a, SLICES = 4 };

enum form { UPLOAD, DOWNLOAD, COPY, UNIFIED, PLANE, VOLUME, SET_8, SET_32, SET_PLANE, FORMS };

static const char *const names[FORMS] = {
    "cuMemcpyHtoDAsync", "cuMemcpyDtoHAsync", "cuMemcpyDtoDAsync",
    "cuMemcpyAsync",     "cuMemcpy2DAsync",   "cuMemcpy3DAsync",
    "cuMemsetD8Async",   "cuMemsetD32Async",  "cuMemsetD2D8Async"};

/* The start of each window. The rest is pinned. */
struct windows {
    CUdeviceptr dst, src;
    unsigned char *dst_before, *src_before, *dst_after;
};

static CUresult submit(enum form form, const struct windows *at, CUstream stream)
{
    CUdeviceptr dst = at->dst + START, src = at->src + START;
    size_t bytes = ROWS * WIDTH;

#define ROWS_OF_BOTH                                                            \
    .srcMemoryType = CU_MEMORYTYPE_DEVICE, .srcDevice = src, .srcPitch = PITCH, \
    .dstMemoryType = CU_MEMORYTYPE_DEVICE, .dstDevice = dst, .dstPitch = PITCH, \
    .WidthInBytes = WIDTH
    switch (form) {
    case UPLOAD:
        return cuMemcpyHtoDAsync(dst, at->src_before + START, bytes, stream);
    case DOWNLOAD:
        return cuMemcpyDtoHAsync(at->dst_after + START, src, bytes, stream);
    case COPY:
        return cuMemcpyDtoDAsync(dst, src, bytes, stream);
    case UNIFIED:
        return cuMemcpyAsync(dst, src, bytes, stream);
    case PLANE:
        return cuMemcpy2DAsync(&(CUDA_MEMCPY2D){ROWS_OF_BOTH, .Height = ROWS}, stream);
    case VOLUME:
        return cuMemcpy3DAsync(&(CUDA_MEMCPY3D){ROWS_OF_BOTH, .Height = ROWS / SLICES,
                                                .srcHeight = ROWS / SLICES,
                                                .dstHeight = ROWS / SLICES, .Depth = SLICES},
                               stream);
    case SET_8:
        return cuMemsetD8Async(dst, BYTE, bytes, stream);
    case SET_32:
        return cuMemsetD32Async(dst, BYTE * 0x01010101U, bytes / 4, stream);
    default:
        return cuMemsetD2D8Async(dst, PITCH, BYTE, WIDTH, ROWS, stream);
    }
}

static CUresult submit_in_graph(enum form form, const struct windows *at, CUstream stream)
{
    CUgraphExec exec;
    CUgraph graph;

    CU(cuStreamBeginCapture(stream, CAPTURE_MODE_GLOBAL));
    CUresult result = submit(form, at, stream), ended = cuStreamEndCapture(stream, &graph);
    if (result != CUDA_SUCCESS || ended != CUDA_SUCCESS)
        return result != CUDA_SUCCESS ? result : ended;
    result = cuGraphInstantiateWithFlags(&exec, graph, 0);
    return result == CUDA_SUCCESS ? cuGraphLaunch(exec, stream) : result;
}

static bool is_right(enum form form, const struct windows *at)
{
    size_t pitch = form == PLANE || form == VOLUME || form == SET_PLANE ? PITCH : WIDTH;

    for (size_t i = 0; i < WINDOW; i++) {
        bool covered = i >= START && (i - START) / pitch < ROWS && (i - START) % pitch < WIDTH;
        unsigned char written = form >= SET_8 ? BYTE : at->src_before[i];

        if (at->dst_after[i] != (covered ? written : at->dst_before[i]))
            return false;
    }
    return true;
}

/* The windows are written behind a busy kernel, so a form that jumps the queue meets old bytes. */
static const char *try_form(enum form form, const struct windows *at, bool in_graph)
{
    static uint32_t noise = 1;
    CUstream stream = gpu_stream();

    for (size_t i = 0; i < WINDOW; i++) {
        noise = noise * 1664525 + 1013904223;
        at->dst_after[i] = at->dst_before[i] = noise >> 24;
        at->src_before[i] = noise >> 16;
    }
    CU(launch_spin(2, stream));
    for (size_t half = 0; half < WINDOW; half += HALF) {
        CU(cuMemcpyHtoDAsync(at->dst + half, at->dst_before + half, HALF, stream));
        CU(cuMemcpyHtoDAsync(at->src + half, at->src_before + half, HALF, stream));
    }
    CUresult result = (in_graph ? submit_in_graph : submit)(form, at, stream);
    for (size_t half = 0; half < WINDOW && form != DOWNLOAD; half += HALF)
        CU(cuMemcpyDtoHAsync(at->dst_after + half, at->dst + half, HALF, stream));
    CU(cuStreamSynchronize(stream));
    CU(cuStreamDestroy(stream));
    return result != CUDA_SUCCESS ? brief(result) : is_right(form, at) ? NULL : "WRONG BYTES";
}

int forms_try(CUdeviceptr dst, CUdeviceptr src)
{
    unsigned char *pinned = NULL;
    int bad = 0;

    CU(cuMemHostAlloc((void **)&pinned, 3 * WINDOW, 0));
    struct windows at = {dst - HALF, src - HALF, pinned, pinned + WINDOW, pinned + 2 * WINDOW};
    for (enum form form = 0; form < FORMS; form++) {
        const char *direct = try_form(form, &at, false), *in_graph = try_form(form, &at, true);

        if (direct || in_graph)
            (void)printf("%-18s %s; in a graph: %s\n", names[form], direct ? direct : "right",
                         in_graph ? in_graph : "right");
        bad += !!direct + !!in_graph;
    }
    (void)printf("%d of %d tries right\n", 2 * FORMS - bad, 2 * FORMS);
    return bad;
}
