/* Can other processes and other cards use mixed memory? */
#include <sys/socket.h>

#include "experiments.h"

enum { HALF = 4 << 20 };

SCENARIO(share)
{
    const CUmemAllocationHandleType as_descriptor = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
    CUmemGenericAllocationHandle handle;
    struct buffer shared;
    CUdeviceptr at;
    int ends[2], descriptor;

    EXPECT(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    pid_t child = child_start();
    int socket = ends[child == 0];
    close(ends[child != 0]);
    gpu_start(0);
    CU(cuMemAddressReserve(&at, 2 * HALF, 0, 0, 0));
    for (int half = 0; half < 2; half++) {
        if (child) {
            CUmemAllocationProp properties = vmm_properties(half ? "numa" : "vram");
            properties.requestedHandleTypes = as_descriptor;
            CU(cuMemCreate(&handle, HALF, &properties, 0));
            CU(cuMemExportToShareableHandle(&descriptor, handle, as_descriptor, 0));
            message_send(socket, "", 1, descriptor);
        } else {
            descriptor = message_receive(socket, &(char){0}, 1);
            CU(cuMemImportFromShareableHandle(&handle, (void *)(intptr_t)descriptor,
                                              as_descriptor));
        }
        CU(cuMemMap(at + half * HALF, HALF, 0, handle, 0));
    }
    CU(vmm_grant(at, 2 * HALF, gpu_current()));

    if (!child) {
        struct buffer term = buffer_new(2 * HALF);
        CU(launch("fill_u32", NULL, (void *[]){&at, &(uint64_t){HALF / 2}, &(uint32_t){9}}));
        shared = (struct buffer){at, 2 * HALF, 9, 2654435761U};
        buffer_add(&shared, &term, NULL);
        CU(cuCtxSynchronize());
        message_send(socket, &shared, sizeof shared, -1);
        return;
    }
    message_receive(socket, &shared, sizeof shared);
    EXPECT_EQ(child_wait(child), 0);
    /* In halves, since a copy across the border is another experiment. */
    buffer_check(&(struct buffer){at, HALF, shared.first, shared.step});
    buffer_check(
        &(struct buffer){at + HALF, HALF, shared.first + HALF / 4 * shared.step, shared.step});
    (void)puts("what the other process's kernels wrote reads back right");
}

/* peer PLACE: card 1 adds to memory that was made for card 0. */
SCENARIO(peer)
{
    const char *place = next_word();
    CUcontext peer = gpu_start(1);
    struct buffer term = buffer_new(HALF);
    int possible;

    gpu_start(0);
    CU(cuDeviceCanAccessPeer(&possible, 1, 0));
    struct buffer shared = buffer_at(place_alloc(place, HALF), HALF);
    CUresult result = vmm_grant(shared.at, HALF, 1);
    (void)printf("cuDeviceCanAccessPeer says %d; granting access: %s\n", possible, brief(result));
    if (result != CUDA_SUCCESS)
        return;
    CU(cuCtxSetCurrent(peer));
    buffer_add(&shared, &term, NULL);
    CU(cuCtxSynchronize());
    gpu_start(0);
    buffer_check(&shared);
    (void)puts("what the other card wrote reads back right");
}
