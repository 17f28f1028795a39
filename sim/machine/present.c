/* Preloaded to present a machine: opening one of the kernel's files about memory gives an anonymous
 * file with the simulated figures as they stand at that moment. */
#include "machine/machine.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define EXPORT __attribute__((visibility("default")))

enum { NOT_OURS = -2 };

static int file_with(const char *format, ...) __attribute__((format(printf, 1, 2)));
static int file_with(const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    int fd = memfd_create("simgpu-file", MFD_CLOEXEC);
    if (fd >= 0 && pwrite(fd, text, length, 0) != length) {
        close(fd);
        return -1;
    }
    return fd;
}

static int meminfo(const struct config *config)
{
    uint64_t pinned = machine_pinned(), available = config->ram_available;
    unsigned long left = (available > pinned ? available - pinned : 0) / KIB;
    return file_with("MemTotal:       %8lu kB\nMemFree:        %8lu kB\nMemAvailable:   %8lu kB\n"
                     "Buffers:               0 kB\nCached:                0 kB\n"
                     "Active:                0 kB\nInactive:              0 kB\n"
                     "SwapTotal:             0 kB\nSwapFree:              0 kB\n"
                     "Shmem:                 0 kB\n",
                     config->ram / KIB, left, left);
}

/* The job sees its cgroup as the root, as in a container. */
static int cgroup_file(const struct machine *machine, const char *path)
{
    const struct config *config = &machine->config;
    bool v1 = config->cgroup_version == 1, unlimited = config->cgroup_limit == UINT64_MAX;
    const char *prefix = v1 ? "/memory/" : "/";
    const char *name = strncmp(path, prefix, strlen(prefix)) == 0 ? path + strlen(prefix) : "";
    name += strspn(name, "/");
    unsigned long kills = machine->oom_kills;

    if (strcmp(name, v1 ? "memory.limit_in_bytes" : "memory.max") == 0)
        return unlimited ? file_with("%s\n", v1 ? "9223372036854771712" : "max")
                         : file_with("%lu\n", config->cgroup_limit);
    if (strcmp(name, v1 ? "memory.usage_in_bytes" : "memory.current") == 0)
        return file_with("%lu\n", config->cgroup_used +
                                      (config->switches.host_charged ? machine_pinned() : 0));
    if (strcmp(name, "memory.stat") == 0)
        return v1 ? file_with("total_inactive_file 0\ntotal_active_file 0\n")
                  : file_with("inactive_file 0\nactive_file 0\n");
    if (v1 && strcmp(name, "memory.oom_control") == 0)
        return file_with("oom_kill_disable 0\nunder_oom 0\noom_kill %lu\n", kills);
    if (!v1 && strcmp(name, "memory.events") == 0)
        return file_with("low 0\nhigh 0\nmax 0\noom %lu\noom_kill %lu\n", kills, kills);
    if (!v1 && strcmp(name, "memory.high") == 0)
        return file_with("max\n");
    if (!v1 && strcmp(name, "cgroup.controllers") == 0)
        return file_with("memory\n");
    errno = ENOENT;
    return -1;
}

static int present(const char *path)
{
    static const char cgroups[] = "/sys/fs/cgroup";
    bool is_meminfo = strcmp(path, "/proc/meminfo") == 0;
    bool is_nodes = strcmp(path, "/sys/devices/system/node/online") == 0;
    bool is_membership = strcmp(path, "/proc/self/cgroup") == 0;
    bool in_cgroups = strncmp(path, cgroups, strlen(cgroups)) == 0;
    const struct machine *machine =
        is_meminfo || is_nodes || is_membership || in_cgroups ? machine_open() : NULL;
    if (!machine)
        return NOT_OURS;
    const struct config *config = &machine->config;
    if (is_meminfo && config->ram)
        return meminfo(config);
    if (is_nodes && config->numa_nodes)
        return config->numa_nodes > 1 ? file_with("0-%d\n", config->numa_nodes - 1)
                                      : file_with("0\n");
    if (is_membership && config->cgroup_version)
        return file_with("%s\n", config->cgroup_version == 1 ? "4:memory:/" : "0::/");
    if (in_cgroups && config->cgroup_version)
        return cgroup_file(machine, path + strlen(cgroups));
    return NOT_OURS;
}

static int open_at(int folder, const char *path, int flags, va_list rest)
{
    bool creates = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE;
    int fd = (flags & O_ACCMODE) == O_RDONLY ? present(path) : NOT_OURS;
    if (fd != NOT_OURS)
        return fd;
    return (int)syscall(SYS_openat, folder, path, flags, creates ? va_arg(rest, mode_t) : 0);
}

EXPORT int open(const char *path, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    int fd = open_at(AT_FDCWD, path, flags, rest);
    va_end(rest);
    return fd;
}

EXPORT int openat(int folder, const char *path, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    int fd = open_at(folder, path, flags, rest);
    va_end(rest);
    return fd;
}

EXPORT FILE *fopen(const char *path, const char *mode)
{
    int fd = *mode == 'r' ? present(path) : NOT_OURS;
    if (fd == NOT_OURS)
        return ((__typeof__(fopen) *)dlsym(RTLD_NEXT, "fopen"))(path, mode);
    return fd < 0 ? NULL : fdopen(fd, "r");
}

/* What _FORTIFY_SOURCE turns open into. */
EXPORT int __open_2(const char *path, int flags)
{
    return open(path, flags, 0);
}

#define ALIAS(name, target) EXPORT __typeof__(target) name __attribute__((alias(#target)))
ALIAS(open64, open);
ALIAS(openat64, openat);
ALIAS(fopen64, fopen);
ALIAS(__open64_2, __open_2);
