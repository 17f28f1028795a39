/* What does the driver itself need on a full card, and can a refused call be repeated? */
#include <stdio.h>

#include "base/size.h"
#include "base/system.h"
#include "check/common/buffer.h"
#include "check/common/cublas.h"
#include "check/common/gpu.h"
#include "check/common/places.h"
#include "check/common/scenario.h"

static CUdeviceptr word;
static CUgraph graph;

static CUresult attempt(const char *need)
{
    CUdeviceptr at;
    CUgraphExec exec;
    CUmodule module;
    void *handle;

    if (is(need, "kernel"))
        return launch_add(word, word, 4, NULL);
    if (is(need, "local"))
        return launch_one_thread("big_local", NULL, (void *[]){&word});
    if (is(need, "module"))
        return cuModuleLoadData(&module, kernels_ptx);
    if (is(need, "graph"))
        return cuGraphInstantiateWithFlags(&exec, graph, 0);
    if (is(need, "mapping"))
        return vmm_alloc("numa", &at, 256 * MIB);
    int status = cublas_create(&handle);
    if (status)
        (void)printf("cublasCreate gave status %d\n", status);
    return status ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_SUCCESS;
}

/* Takes all free VRAM, in ever smaller pieces, since not all that is called free is in one piece.
 * Returns how many there are. */
static size_t fill(CUdeviceptr *taken, size_t most)
{
    size_t count = 0;

    for (size_t piece = 256 * GIB; piece >= 2 * MIB && count < most;) {
        if (gpu_free_bytes() >= piece && cuMemAlloc(&taken[count], piece) == CUDA_SUCCESS)
            count++;
        else
            piece /= 2;
    }
    return count;
}

/* pressure kernel|local|module|graph|mapping|cublas [fill]
 * A full card can stall a desktop, so without "fill" only a card with a few GiB free is filled. On
 * another, this still shows how much the driver takes. */
SCENARIO(pressure)
{
    const char *need = next_word();
    CUdeviceptr taken[256];

    if (is(need, "cublas"))
        cublas_load();
    gpu_start(0);
    word = place_alloc("plain", 4);
    CUstream stream = gpu_stream();
    CU(cuStreamBeginCapture(stream, CAPTURE_MODE_GLOBAL));
    for (int i = 0; i < 1000; i++)
        CU(launch("read_u32", stream, (void *[]){&word, &(uint64_t){1}}));
    CU(cuStreamEndCapture(stream, &graph));

    bool fills = next_word_is("fill") || gpu_free_bytes() <= 4 * GIB;
    size_t count = fills ? fill(taken, COUNT(taken)) : 0;
    for (int round = 0; round < 2; round++) {
        size_t before = gpu_free_bytes();
        CUresult result = attempt(need);
        (void)printf("with %zu MiB free: %s", before / MIB, brief(result));
        (void)printf("; then a sync: %s", brief(cuCtxSynchronize()));
        (void)printf("; took %ld KiB\n", ((long)before - (long)gpu_free_bytes()) / 1024);
        if (result == CUDA_SUCCESS)
            break;
        while (count)
            CU(cuMemFree(taken[--count]));
    }
}

/* refusal: is the context still sound after the driver has refused it memory? Each request is for
 * more than the card has, so that the card need not be full. */
SCENARIO(refusal)
{
    /* The driver reserves a kernel's local memory for every thread that the card can run at once:
     * at this size, more than any card holds. */
    static const char huge_local[] =
        ".version 6.0\n.target sm_50\n.address_size 64\n"
        ".visible .entry huge_local(.param .u64 at)\n{\n"
        "    .local .align 4 .b8 scratch[491520];\n"
        "    .reg .b32 value;\n    .reg .b64 word, slot;\n"
        "    ld.param.u64 word, [at];\n    ld.global.u32 value, [word];\n"
        "    mov.u64 slot, scratch;\n    mad.wide.u32 slot, value, 4, slot;\n"
        "    st.local.u32 [slot], value;\n    ld.global.cv.u32 value, [word];\n"
        "    mov.u64 slot, scratch;\n    mad.wide.u32 slot, value, 4, slot;\n"
        "    ld.local.u32 value, [slot];\n    st.global.u32 [word], value;\n"
        "    ret;\n}\n";
    CUdeviceptr at;
    CUfunction kernel;
    CUmodule module;

    if (next_word_is("ptx")) {
        (void)fputs(huge_local, stdout);
        return;
    }
    gpu_start(0);
    struct buffer sum = buffer_new(MIB), term = buffer_new(MIB);
    word = place_alloc("plain", 4);
    CU(cuMemsetD32(word, 0, 1));
    CU(cuModuleLoadData(&module, huge_local));
    for (int launches = 0; launches < 2; launches++) {
        CUresult result = launches ? cuModuleGetFunction(&kernel, module, "huge_local")
                                   : cuMemAlloc(&at, 2 * gpu_free_bytes());
        if (launches && result == CUDA_SUCCESS)
            result = cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&word}, NULL);
        (void)printf("%s that is too large: %s", launches ? "a launch" : "an allocation",
                     brief(result));
        (void)printf("; then a sync: %s\n", brief(cuCtxSynchronize()));
        buffer_add(&sum, &term, NULL);
        buffer_check(&sum);
    }
    (void)puts("after each, a kernel computed the right bytes");
}
