/* Can other processes and other cards use mixed memory? */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

#include "check/common/buffer.h"
#include "check/common/gpu.h"
#include "check/common/places.h"
#include "check/common/scenario.h"

enum { HALF = 4 << 20, SEED = 9, AS_DESCRIPTOR = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR };

static CUdeviceptr map_halves(const CUmemGenericAllocationHandle halves[2])
{
    CUdeviceptr at;

    CU(cuMemAddressReserve(&at, 2 * HALF, 0, 0, 0));
    CU(cuMemMap(at, HALF, 0, halves[0], 0));
    CU(cuMemMap(at + HALF, HALF, 0, halves[1], 0));
    CU(vmm_grant(at, 2 * HALF, gpu_current()));
    return at;
}

SCENARIO(share)
{
    CUmemGenericAllocationHandle halves[2];
    char descriptors[2][16];

    gpu_start(0);
    for (int i = 0; i < 2; i++) {
        CUmemAllocationProp properties = place_properties(i ? "numa" : "vram");
        int descriptor;

        properties.requestedHandleTypes = AS_DESCRIPTOR;
        CU(cuMemCreate(&halves[i], HALF, &properties, 0));
        CU(cuMemExportToShareableHandle(&descriptor, halves[i], AS_DESCRIPTOR, 0));
        fcntl(descriptor, F_SETFD, 0);
        (void)snprintf(descriptors[i], sizeof descriptors[i], "%d", descriptor);
    }
    CUdeviceptr at = map_halves(halves);
    scenario_in_child((char *[]){"fill_shared", descriptors[0], descriptors[1], NULL});
    buffer_check(&(struct buffer){at, 2 * HALF, SEED, FILL_STEP});
    (void)puts("what the other process's kernels wrote reads back right");
}

/* fill_shared DESCRIPTOR DESCRIPTOR: the other process of `share`. */
SCENARIO(fill_shared)
{
    CUmemGenericAllocationHandle halves[2];

    gpu_start(0);
    for (int i = 0; i < 2; i++)
        CU(cuMemImportFromShareableHandle(&halves[i], (void *)strtol(next_word(), NULL, 10),
                                          AS_DESCRIPTOR));
    buffer_fill(map_halves(halves), 2 * HALF, SEED);
}

/* peer PLACE: card 1 adds to memory that was made for card 0. */
SCENARIO(peer)
{
    const char *place = next_word();
    CUresult (*can_access)(int *, CUdevice, CUdevice) = dlsym(api_load(), "cuDeviceCanAccessPeer");
    int possible;

    gpu_start(0);
    struct buffer shared = buffer_at(place_alloc(place, HALF), HALF);
    gpu_start(1);
    struct buffer term = buffer_new(HALF);
    CU(can_access(&possible, 1, 0));
    CUresult result = vmm_grant(shared.at, HALF, 1);
    (void)printf("cuDeviceCanAccessPeer says %d; granting access: %s\n", possible, brief(result));
    if (result != CUDA_SUCCESS)
        return;
    buffer_add(&shared, &term, NULL);
    CU(cuCtxSynchronize());
    gpu_start(0);
    buffer_check(&shared);
    (void)puts("what the other card wrote reads back right");
}
