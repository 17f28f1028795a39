/* Preloaded to present a machine: opening one of the kernel's files about memory gives an anonymous
 * file with the simulated figures as they stand at that moment. Reading it again with pread at
 * offset 0 gives fresh figures, as the kernel's own files do. */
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
/* An anonymous file's name is this and the path that it stands for. */
#define FILE_PREFIX "simgpu:"

enum { NOT_OURS = -2, MISSING = -1, PRESENTED = 0 };

struct text {
    size_t length;
    char bytes[8192]; /* Enough for /proc/buddyinfo with 64 nodes. */
};

static int add(struct text *text, const char *format, ...) __attribute__((format(printf, 2, 3)));
static int add(struct text *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    text->length +=
        vsnprintf(text->bytes + text->length, sizeof text->bytes - text->length, format, arguments);
    va_end(arguments);
    return PRESENTED;
}

static uint64_t left_of(uint64_t bytes, uint64_t used)
{
    return bytes > used ? bytes - used : 0;
}

static uint64_t free_ram(const struct config *config)
{
    return config->ram ? left_of(config->ram_available, machine_pinned())
                       : (uint64_t)sysconf(_SC_AVPHYS_PAGES) * getpagesize();
}

static int meminfo(const struct config *config, struct text *text)
{
    unsigned long left = free_ram(config) / KIB;
    return add(text,
               "MemTotal:       %8lu kB\nMemFree:        %8lu kB\nMemAvailable:   %8lu kB\n"
               "Buffers:               0 kB\nCached:                0 kB\n"
               "Active:                0 kB\nInactive:              0 kB\n"
               "SwapTotal:             0 kB\nSwapFree:              0 kB\n"
               "Shmem:                 0 kB\n",
               config->ram / KIB, left, left);
}

/* Each column counts free blocks of twice the size of the one before, from 4 KiB to 4 MiB. What
 * host-backed cuMemCreate can still have is shown in blocks of 2 MiB, and the rest in single pages.
 */
static int buddyinfo(const struct config *config, struct text *text)
{
    int nodes = config->numa_nodes ? config->numa_nodes : 1;
    uint64_t on_node = free_ram(config) / nodes;
    uint64_t allowed = left_of(config->switches.host_vmm_limit, machine_used(HOST_VMM));

    for (int node = 0; node < nodes; node++) {
        bool nearest = node == nodes - 1;
        uint64_t whole = nearest ? allowed : config->switches.limit_numa_only ? on_node : 0;
        if (whole > on_node || config->switches.host_vmm_limit == NO_LIMIT)
            whole = on_node;
        uint64_t blocks[11] = {[0] = (on_node - whole) / (4 * KIB), [9] = whole / (2 * MIB)};
        add(text, "Node %d, zone   Normal ", node);
        for (size_t order = 0; order < COUNT(blocks); order++)
            add(text, "%6lu ", blocks[order]);
        add(text, "\n");
    }
    return PRESENTED;
}

/* The job sees its cgroup as the root, as in a container. */
static int cgroup_file(const struct machine *machine, const char *path, struct text *text)
{
    const struct config *config = &machine->config;
    bool v1 = config->cgroup_version == 1, unlimited = config->cgroup_limit == UINT64_MAX;
    const char *prefix = v1 ? "/memory/" : "/";
    const char *name = strncmp(path, prefix, strlen(prefix)) == 0 ? path + strlen(prefix) : "";
    name += strspn(name, "/");
    unsigned long kills = machine->oom_kills;

    if (strcmp(name, v1 ? "memory.limit_in_bytes" : "memory.max") == 0)
        return unlimited ? add(text, "%s\n", v1 ? "9223372036854771712" : "max")
                         : add(text, "%lu\n", config->cgroup_limit);
    if (strcmp(name, v1 ? "memory.usage_in_bytes" : "memory.current") == 0)
        return add(text, "%lu\n",
                   config->cgroup_used + (config->switches.host_charged ? machine_pinned() : 0));
    if (strcmp(name, "memory.stat") == 0)
        return v1 ? add(text, "total_inactive_file 0\ntotal_active_file 0\n")
                  : add(text, "inactive_file 0\nactive_file 0\n");
    if (v1 && strcmp(name, "memory.oom_control") == 0)
        return add(text, "oom_kill_disable 0\nunder_oom 0\noom_kill %lu\n", kills);
    if (!v1 && strcmp(name, "memory.events") == 0)
        return add(text, "low 0\nhigh 0\nmax 0\noom %lu\noom_kill %lu\n", kills, kills);
    if (!v1 && strcmp(name, "memory.high") == 0)
        return add(text, "max\n");
    if (!v1 && strcmp(name, "cgroup.controllers") == 0)
        return add(text, "memory\n");
    return MISSING;
}

static int contents(const char *path, struct text *text)
{
    static const char cgroups[] = "/sys/fs/cgroup";
    bool is_meminfo = strcmp(path, "/proc/meminfo") == 0;
    bool is_blocks = strcmp(path, "/proc/buddyinfo") == 0;
    bool is_nodes = strcmp(path, "/sys/devices/system/node/online") == 0;
    bool is_membership = strcmp(path, "/proc/self/cgroup") == 0;
    bool in_cgroups = strncmp(path, cgroups, strlen(cgroups)) == 0;
    const struct machine *machine =
        is_meminfo || is_blocks || is_nodes || is_membership || in_cgroups ? machine_open() : NULL;
    if (!machine)
        return NOT_OURS;
    const struct config *config = &machine->config;
    text->length = 0;
    if (is_meminfo && config->ram)
        return meminfo(config, text);
    if (is_blocks && (config->ram || config->switches.host_vmm_limit != NO_LIMIT))
        return buddyinfo(config, text);
    if (is_nodes && config->numa_nodes)
        return config->numa_nodes > 1 ? add(text, "0-%d\n", config->numa_nodes - 1)
                                      : add(text, "0\n");
    if (is_membership && config->cgroup_version)
        return add(text, "%s\n", config->cgroup_version == 1 ? "4:memory:/" : "0::/");
    if (in_cgroups && config->cgroup_version)
        return cgroup_file(machine, path + strlen(cgroups), text);
    return NOT_OURS;
}

static bool store(int fd, const struct text *text)
{
    return pwrite(fd, text->bytes, text->length, 0) == (ssize_t)text->length &&
           ftruncate(fd, (off_t)text->length) == 0;
}

/* A descriptor, -1 with errno set, or NOT_OURS. */
static int present(const char *path)
{
    struct text text;
    char name[240];
    int found = contents(path, &text);
    if (found == MISSING)
        errno = ENOENT;
    if (found != PRESENTED)
        return found;
    (void)snprintf(name, sizeof name, FILE_PREFIX "%s", path);
    int fd = memfd_create(name, MFD_CLOEXEC);
    if (fd >= 0 && !store(fd, &text)) {
        close(fd);
        return -1;
    }
    return fd;
}

/* Whether the descriptor is a presented file. This opens nothing, so it works when none is free. */
static bool refresh(int fd, struct text *text)
{
    static const char prefix[] = "/memfd:" FILE_PREFIX;
    char link[32], name[300] = "";
    int error = errno;
    (void)snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    bool ours =
        readlink(link, name, sizeof name - 1) > 0 && strncmp(name, prefix, strlen(prefix)) == 0;
    name[strcspn(name, " ")] = '\0'; /* The kernel adds " (deleted)". */
    ours = ours && contents(name + strlen(prefix), text) == PRESENTED && store(fd, text);
    errno = error;
    return ours;
}

EXPORT ssize_t pread(int fd, void *to, size_t size, off_t offset)
{
    struct text text;
    if (offset != 0 || !refresh(fd, &text))
        return syscall(SYS_pread64, fd, to, size, offset);
    /* Not from the file, which another thread or a forked child may be refreshing too. */
    size = size < text.length ? size : text.length;
    memcpy(to, text.bytes, size);
    return (ssize_t)size;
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

/* What _FORTIFY_SOURCE turns open and pread into. */
EXPORT int __open_2(const char *path, int flags)
{
    return open(path, flags, 0);
}

EXPORT ssize_t __pread_chk(int fd, void *to, size_t size, off_t offset, size_t room)
{
    if (size > room)
        __builtin_trap();
    return pread(fd, to, size, offset);
}

#define ALIAS(name, target) EXPORT __typeof__(target) name __attribute__((alias(#target)))
ALIAS(open64, open);
ALIAS(openat64, openat);
ALIAS(fopen64, fopen);
ALIAS(__open64_2, __open_2);
ALIAS(pread64, pread);
ALIAS(__pread64_chk, __pread_chk);
