#include "heap/numa.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "heap/internal.h"

enum { PROBE_SECONDS = 20 };

static card_set safe;

int numa_locations(CUdevice device, CUmemLocation out[NUMA_LOCATIONS])
{
    int version = 0;
    int node = 0;

    (void)DRIVER_INSIST(cu.cuDriverGetVersion(&version));
    if (version < 12020)
        return 0;
    /* Without NUMA the answer is -1, which cuMemCreate rejects. */
    (void)cu.cuDeviceGetAttribute(&node, CU_DEVICE_ATTRIBUTE_HOST_NUMA_ID, device);
    out[0] = (CUmemLocation){CU_MEM_LOCATION_TYPE_HOST_NUMA, node < 0 ? 0 : node};
    out[1] = (CUmemLocation){CU_MEM_LOCATION_TYPE_HOST, 0};
    return version < 13000 ? 1 : 2;
}

static bool has_several_nodes(void)
{
    char list[64] = "";
    int fd = open("/sys/devices/system/node/online", O_RDONLY | O_CLOEXEC);

    if (fd < 0)
        return false;
    ssize_t length = read(fd, list, sizeof list - 1);
    close(fd);
    return length > 0 && strpbrk(list, ",-");
}

/* Writes the ordinal of each card that it survives. A refusal is for the self-test to find. */
static _Noreturn void try_each_card(int report)
{
    sigset_t none;
    int count = 0;

    /* A crash here is expected: no handler of the program's should see it, and no core be kept. */
    for (int number = 1; number < NSIG; number++)
        (void)signal(number, SIG_DFL);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    prctl(PR_SET_DUMPABLE, 0);
    alarm(PROBE_SECONDS);

    if (cu.cuInit(0) == CUDA_SUCCESS)
        (void)cu.cuDeviceGetCount(&count);
    for (CUdevice device = 0; device < count; device++) {
        CUmemLocation locations[NUMA_LOCATIONS];
        CUmemGenericAllocationHandle handle;

        for (int i = numa_locations(device, locations); i-- > 0;) {
            CUmemAllocationProp prop = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                        .location = locations[i]};
            if (cu.cuMemCreate(&handle, GRANULE, &prop, 0) == CUDA_SUCCESS)
                (void)cu.cuMemRelease(handle);
        }
        if (write(report, &device, sizeof device) < 0)
            break;
    }
    _exit(0);
}

void numa_probe(bool before_init)
{
    int ends[2];

    if (!has_several_nodes()) {
        safe = ~(card_set)0;
        return;
    }
    if (!before_init || pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
        return;

    pid_t child = fork();
    if (child == 0)
        try_each_card(ends[1]);
    /* If the program reaps it first, this fails only once the child has ended. */
    if (child > 0)
        (void)TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    for (CUdevice device; read(ends[0], &device, sizeof device) == sizeof device;)
        safe |= card_bit(device);
    close(ends[0]);
    close(ends[1]);
}

bool numa_is_safe(CUdevice device)
{
    return safe & card_bit(device);
}
