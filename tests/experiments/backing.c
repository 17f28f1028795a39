/* Does host backing work, who is charged for it, and what does the driver say about it? */
#include <errno.h>
#include <limits.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "experiments.h"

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

    if (next_is("denied"))
        deny_numa_calls();
    gpu_start(0);
    CUmemAllocationProp properties = vmm_properties(place);
    CUresult result =
        cuMemGetAllocationGranularity(&granularity, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM);
    (void)printf("node %d, attributes 141 and 145: %d and %d, granularity %zu KiB (%s)\n",
                 gpu_attribute(CU_DEVICE_ATTRIBUTE_HOST_NUMA_ID),
                 gpu_attribute(CU_DEVICE_ATTRIBUTE_HOST_NUMA_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED),
                 gpu_attribute(CU_DEVICE_ATTRIBUTE_HOST_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED),
                 granularity / KIB, brief(result));
    CUdeviceptr at = place_alloc(place, count * 4), counter = place_alloc("plain", 4);
    CU(cuMemsetD32(counter, 0, 1));
    CU(launch("fill_u32", NULL, (void *[]){&at, &count, &seed}));
    CU(launch("check_u32", NULL, (void *[]){&at, &count, &seed, &counter}));
    CU(cuMemcpyDtoH(&wrong, counter, sizeof wrong));
    buffer_check(&(struct buffer){at, count * 4, seed, 2654435761U});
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
    const char *limit = field("/sys/fs/cgroup/memory.max", "");
    size_t cgroup_limit = strtoull(limit, NULL, 10);
    long before[COUNT(gauges)];

    if (gauge(0) < 4096 || (cgroup_limit && cgroup_limit < 4096 * MIB))
        skip("needs 4 GiB of available RAM");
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
    CUcontext context = gpu_start(0);
    CUdeviceptr base = place_alloc(place, 8 * MIB), at = base + 5 * MIB;

    describe("new", base, at);
    pid_t child = child_start();
    if (child == 0) {
        describe("in a forked child", base, at);
        _exit(0);
    }
    child_wait(child);
    if (is(place, "vram") || is(place, "numa")) {
        migrate(base, 8 * MIB, is(place, "vram") ? "numa" : "vram");
        describe("moved to the other tier", base, at);
    }
    CU(cuDevicePrimaryCtxReset(0));
    CU(cuDevicePrimaryCtxRetain(&context, 0));
    CU(cuCtxSetCurrent(context));
    describe("after a reset", base, at);
}

/* blocking PLACE: which calls wait for a 100 ms kernel that is ahead of them in their stream? */
SCENARIO(blocking)
{
    static const char *const names[] = {"DtoD",        "DtoDAsync", "MemcpyAsync", "from VRAM",
                                        "from pinned", "to pinned", "Memset",      "MemsetAsync"};
    const size_t bytes = 2 * MIB;

    gpu_start(0);
    const char *place = next_word();
    /* Mixed memory has its border in the middle of these. */
    CUdeviceptr one = place_alloc(place, 4 * MIB) + MIB, other = place_alloc(place, 4 * MIB) + MIB;
    CUdeviceptr vram = place_alloc("plain", bytes), pinned = place_alloc("pinned", bytes);
    for (size_t i = 0; i < COUNT(names); i++) {
        CU(launch_spin(100, NULL));
        double start = seconds_now();
        CUresult result = i == 0   ? cuMemcpyDtoD(one, other, bytes)
                          : i == 1 ? cuMemcpyDtoDAsync(one, other, bytes, NULL)
                          : i == 2 ? cuMemcpyAsync(one, other, bytes, NULL)
                          : i == 3 ? cuMemcpyAsync(one, vram, bytes, NULL)
                          : i == 4 ? cuMemcpyAsync(one, pinned, bytes, NULL)
                          : i == 5 ? cuMemcpyAsync(pinned, one, bytes, NULL)
                          : i == 6 ? cuMemsetD8(one, 0, bytes)
                                   : cuMemsetD8Async(one, 0, bytes, NULL);
        (void)printf("%-12s %s, returned after %.1f ms\n", names[i], brief(result),
                     (seconds_now() - start) * 1e3);
        CU(cuCtxSynchronize());
    }
}
