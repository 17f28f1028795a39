/* Several processes and several cards. */
#include "case.h"

#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/wait.h>

enum { CHANNEL = 20, SHARED_FD };

/* Runs a case in another process, which talks to us on CHANNEL. */
static pid_t start_partner(const char *name)
{
    int ends[2];
    OK(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends));
    pid_t pid = fork();
    dup2(ends[!pid], CHANNEL);
    close(ends[0]);
    close(ends[1]);
    if (!pid)
        _exit(execl("/proc/self/exe", "sim_cases", name, NULL));
    return pid;
}

static int status_of(pid_t pid)
{
    int status;
    waitpid(pid, &status, 0);
    return status;
}

#define SEND(value) EQUAL(write(CHANNEL, &(value), sizeof(value)), sizeof(value))
#define RECEIVE(value) EQUAL(read(CHANNEL, &(value), sizeof(value)), sizeof(value))

/* Its forked child outlives it, and must not keep its memory taken. */
CASE(partner_holds_memory)
{
    CUdeviceptr address = allocate(100 * MIB);
    if (fork() == 0) {
        FAILS(cuInit(0), NOT_INITIALIZED);
        FAILS(cuMemFree(address), NOT_INITIALIZED);
        SEND(address);
    }
    _exit((int)read(CHANNEL, &address, sizeof address));
}

CASE(killed_memory_returns)
{
    uint64_t before = free_vram(), ready;
    pid_t pid = start_partner("partner_holds_memory");
    RECEIVE(ready);
    EQUAL(before - free_vram(), 400 * MIB);
    kill(pid, SIGKILL);
    EQUAL(status_of(pid), SIGKILL);
    EQUAL(free_vram(), before);
}

CASE(partner_opens_ipc)
{
    CUipcMemHandle memory;
    CUipcEventHandle written;
    CUdeviceptr address, again;
    CUevent event;
    RECEIVE(memory);
    RECEIVE(written);
    OK(cuIpcOpenMemHandle(&address, memory, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
    OK(cuIpcOpenMemHandle(&again, memory, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
    EQUAL(again, address);
    OK(cuIpcCloseMemHandle(again));
    OK(cuIpcOpenEventHandle(&event, written));
    OK(cuStreamWaitEvent(NULL, event, 0));
    EQUAL(wrong_words(address, 3 * MIB, 1), 0);
    OK(LAUNCH(NULL, "fill_u32", address, 3 * MIB / 4, 2));
    OK(cuIpcCloseMemHandle(address));
}

CASE(legacy_ipc)
{
    CUdeviceptr address = allocate(3 * MIB), own;
    CUevent event = new_event(CU_EVENT_INTERPROCESS | CU_EVENT_DISABLE_TIMING);
    CUipcMemHandle memory;
    CUipcEventHandle written;
    OK(LAUNCH(NULL, "fill_u32", address, 3 * MIB / 4, 1));
    OK(cuEventRecord(event, NULL));
    OK(cuIpcGetMemHandle(&memory, address));
    OK(cuIpcGetEventHandle(&written, event));
    FAILS(cuIpcOpenMemHandle(&own, memory, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS), INVALID_CONTEXT);
    pid_t pid = start_partner("partner_opens_ipc");
    SEND(memory);
    SEND(written);
    EQUAL(status_of(pid), 0);
    EQUAL(wrong_words(address, 3 * MIB, 2), 0);
}

CASE(partner_imports)
{
    CUmemGenericAllocationHandle handle;
    CUmemAllocationHandleType type = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
    FAILS(cuMemImportFromShareableHandle(&handle, (void *)CHANNEL, type), INVALID_VALUE);
    OK(cuMemImportFromShareableHandle(&handle, (void *)SHARED_FD, type));
    CUdeviceptr address = reserve(100 * MIB);
    OK(cuMemMap(address, 100 * MIB, 0, handle, 0));
    OK(grant(address, 100 * MIB, ON_DEVICE(0)));
    EQUAL(word_at(address + 50 * MIB), 9);
}

CASE(descriptors_keep_memory)
{
    uint64_t before = free_vram();
    CUdeviceptr address = mapped(100 * MIB, ON_DEVICE(0));
    CUmemGenericAllocationHandle handle;
    int fd;
    OK(cuMemsetD32(address + 50 * MIB, 9, 1));
    OK(cuCtxSynchronize());
    OK(cuMemRetainAllocationHandle(&handle, (void *)address));
    OK(cuMemExportToShareableHandle(&fd, handle, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0));
    OK(cuMemRelease(handle));
    OK(cuMemUnmap(address, 100 * MIB));
    dup2(fd, SHARED_FD);
    close(fd);
    EQUAL(status_of(start_partner("partner_imports")), 0);
    EQUAL(before - free_vram(), 100 * MIB);
    close(SHARED_FD);
    EQUAL(free_vram(), before);
}

CASE(peers)
{
    CUdeviceptr plain = allocate(CHUNK), virtual = mapped(CHUNK, ON_DEVICE(0));
    OK(LAUNCH(NULL, "fill_u32", plain, CHUNK / 4, 1));
    OK(LAUNCH(NULL, "fill_u32", virtual, CHUNK / 4, 2));
    OK(cuCtxSynchronize());
    CUcontext second;
    OK(cuCtxCreate(&second, NULL, 0, 1));
    CUdeviceptr copy = allocate(CHUNK);
    OK(cuMemcpyDtoD(copy, plain, CHUNK));
    EQUAL(wrong_words(copy, CHUNK, 1), 0);
    FAILS(cuMemcpyDtoD(copy, virtual, CHUNK), INVALID_VALUE);
    OK(cuMemcpyPeer(copy, second, virtual, context, CHUNK));
    EQUAL(wrong_words(copy, CHUNK, 2), 0);

    if (strcmp(argument, "p2p") != 0) {
        FAILS(cuCtxEnablePeerAccess(context, 0), PEER_ACCESS_UNSUPPORTED);
        FAILS(grant(virtual, CHUNK, ON_DEVICE(1)), INVALID_DEVICE);
        return;
    }
    OK(cuCtxEnablePeerAccess(context, 0));
    EQUAL(wrong_words(plain, CHUNK, 1), 0);
    FAILS(cuMemcpyDtoD(copy, virtual, CHUNK), INVALID_VALUE);
    OK(grant(virtual, CHUNK, ON_DEVICE(1)));
    EQUAL(wrong_words(virtual, CHUNK, 2), 0);
    CHECK(simgpu_set("peer-data=corrupt"));
    CHECK(wrong_words(virtual, CHUNK, 2));
}

/* Prints each visible device's size in GiB. */
CASE(list_devices)
{
    size_t bytes;
    for (int device = 0; cuDeviceTotalMem(&bytes, device) == CUDA_SUCCESS; device++)
        printf("%lu ", bytes / GIB);
}

CASE(pin_and_run)
{
    mapped(100 * MIB, ON_HOST);
    pid_t pid = fork();
    if (!pid)
        _exit(execl("/bin/sh", "sh", "-c", argument, NULL));
    EQUAL(status_of(pid), 0);
}
