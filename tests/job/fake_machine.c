/* Preloaded, it serves the kernel's memory figures from the folder $FAKE_MACHINE, which a test can
 * lay out as any kind of cgroup and change as it goes. */
#undef _FORTIFY_SOURCE
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

__attribute__((visibility("default"))) int open(const char *path, int flags, ...)
{
    const char *root = getenv("FAKE_MACHINE");
    char fake[PATH_MAX];
    va_list arguments;

    va_start(arguments, flags);
    mode_t mode = flags & O_CREAT ? va_arg(arguments, mode_t) : 0;
    va_end(arguments);
    if (root && (strcmp(path, "/proc") == 0 || strcmp(path, "/proc/meminfo") == 0 ||
                 strcmp(path, "/proc/vmstat") == 0 || strcmp(path, "/proc/self/cgroup") == 0 ||
                 strncmp(path, "/sys/fs/cgroup", 14) == 0)) {
        (void)snprintf(fake, sizeof fake, "%s%s", root, path);
        path = fake;
    }
    return (int)syscall(SYS_openat, AT_FDCWD, path, flags, mode);
}
