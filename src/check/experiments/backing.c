/* Does host backing work, who is charged for it, and what does the driver say about it? */
#include <errno.h>
#include <limits.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/size.h"
#include "base/system.h"
#include "check/common/buffer.h"
#include "check/common/gpu.h"
#include "check/common/places.h"
#include "check/common/scenario.h"
#include "job/machine/guard.h"

/* Does to this process what Docker's default profile does to a container. */
static void deny_numa_calls(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_get_mempolicy, 3, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_set_mempolicy, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mbind, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
    };

    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){COUNT(rules), rules}) != 0)
        skip("needs seccomp");
}

/* backing PLACE [denied] */
SCENARIO(backing)
{
    const char *place = next_word();
    uint64_t count = 2 * MIB;
    uint32_t seed = 7, wrong;
    size_t granularity = 0;

    if (next_word_is("denied"))
        deny_numa_calls();
    gpu_start(0);
    CUmemAllocationProp properties = place_properties(place);
    CUresult result =
        cuMemGetAllocationGranularity(&granularity, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM);
    (void)printf("node %d, attributes 141 and 145: %d and %d, granularity %zu KiB (%s)\n",
                 gpu_attribute(CU_DEVICE_ATTRIBUTE_HOST_NUMA_ID),
                 gpu_attribute(ATTRIBUTE_HOST_NUMA_VMM_SUPPORTED),
                 gpu_attribute(ATTRIBUTE_HOST_VMM_SUPPORTED), granularity / KIB, brief(result));
    CUdeviceptr at = place_alloc(place, count * 4), counter = place_alloc("plain", 4);
    CU(cuMemsetD32(counter, 0, 1));
    CU(launch("fill_u32", NULL, (void *[]){&at, &count, &seed}));
    CU(launch("check_u32", NULL, (void *[]){&at, &count, &seed, &counter}));
    CU(cuMemcpyDtoH(&wrong, counter, sizeof wrong));
    buffer_check(&(struct buffer){at, count * 4, seed, FILL_STEP});
    (void)printf("a kernel read back %u wrong words\n", wrong);
}

/* What follows `key` at the start of a line of the file, or "". */
static const char *field(const char *path, const char *key)
{
    static char line[PATH_MAX];
    FILE *file = fopen(path, "r");
    bool found = false;

    while (file && !found && fgets(line, sizeof line, file))
        found = strncmp(line, key, strlen(key)) == 0;
    if (file)
        (void)fclose(file);
    line[strcspn(line, "\n")] = '\0';
    return found ? line + strlen(key) : "";
}

static const char *const gauges[] = {"MemAvailable", "VmRSS", "VmLck", "VmPin", "memory.current"};

/* In MiB, or LONG_MIN where this machine has no such figure. */
static long gauge(size_t which)
{
    char path[PATH_MAX + 64], key[32];
    bool cgroup = which == COUNT(gauges) - 1;

    (void)snprintf(key, sizeof key, "%s:", gauges[which]);
    if (cgroup)
        (void)snprintf(path, sizeof path, "/sys/fs/cgroup%s/memory.current",
                       field("/proc/self/cgroup", "0::"));
    const char *text =
        cgroup ? field(path, "") : field(which ? "/proc/self/status" : "/proc/meminfo", key);
    return *text ? strtol(text, NULL, 10) >> (cgroup ? 20 : 10) : LONG_MIN;
}

static void print_changes(const char *when, const long *before)
{
    (void)printf("MiB %s:", when);
    for (size_t i = 0; i < COUNT(gauges); i++) {
        if (before[i] == LONG_MIN)
            (void)printf("  %s unknown", gauges[i]);
        else
            (void)printf("  %s %+ld", gauges[i], gauge(i) - before[i]);
    }
    (void)putchar('\n');
}

/* accounting PLACE: takes 1 GiB. */
SCENARIO(accounting)
{
    const char *place = next_word();
    struct guard guard = {0};
    long before[COUNT(gauges)];

    if (guard_room(&guard).bytes < (int64_t)(2 * GIB))
        skip("needs 2 GiB of RAM to spare");
    guard_close(&guard);
    gpu_start(0);
    for (size_t i = 0; i < COUNT(gauges); i++)
        before[i] = gauge(i);
    CUdeviceptr at = place_alloc(place, 1024 * MIB);
    CU(cuMemsetD8(at, 0, 1024 * MIB));
    CU(cuCtxSynchronize());
    print_changes("while held", before);
    if (is(place, "pinned"))
        CU(cuMemFreeHost((void *)at));
    else
        vmm_free(at, 1024 * MIB);
    print_changes("once freed", before);
}

static void describe(const char *when, CUdeviceptr base, CUdeviceptr at)
{
    CUdeviceptr start = 0;
    size_t size = 0;

    (void)printf("%s:", when);
    for (int which = CU_POINTER_ATTRIBUTE_CONTEXT; which <= CU_POINTER_ATTRIBUTE_MEMORY_BLOCK_ID;
         which++) {
        uint64_t value[8] = {0};
        if (which == CU_POINTER_ATTRIBUTE_P2P_TOKENS)
            continue;
        CUresult result = cuPointerGetAttribute(value, which, at);
        if (result != CUDA_SUCCESS)
            (void)printf(" %d=E%d", which, result);
        else if (value[0] - base < 8 * MIB)
            (void)printf(" %d=base+%#llx", which, value[0] - base);
        else
            (void)printf(" %d=%#lx", which, value[0]);
    }
    CUresult result = cuMemGetAddressRange(&start, &size, at);
    (void)printf("; range %s, %s%#llx, %zu MiB\n", brief(result), start ? "base+" : "",
                 start ? start - base : 0, size / MIB);
}

/* attributes PLACE: each CUpointer_attribute by number, 5 MiB into 8. E is an error's number. */
SCENARIO(attributes)
{
    const char *place = next_word();

    gpu_start(0);
    CUdeviceptr base = place_alloc(place, 8 * MIB), at = base + 5 * MIB;

    describe("new", base, at);
    pid_t child = fork();
    if (child == 0) {
        describe("in a forked child", base, at);
        _exit(0);
    }
    int status = 0;
    if (child > 0 && waitpid(child, &status, 0) == child && status != 0)
        (void)puts("in a forked child: it crashed");
    if (is(place, "vram") || is(place, "numa")) {
        migrate(base, 8 * MIB, is(place, "vram") ? "numa" : "vram");
        describe("moved to the other tier", base, at);
    }
    CU(cuDevicePrimaryCtxReset(0));
    gpu_start(0);
    describe("after a reset", base, at);
}
