/* Preloaded to present a machine: JAX looks for a card's device file before it loads the driver. */
#include "machine/machine.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

__attribute__((visibility("default"))) int stat(const char *path, struct stat *about)
{
    const struct machine *machine = strcmp(path, "/dev/nvidia0") == 0 ? machine_open() : NULL;
    return fstatat(AT_FDCWD, machine && machine->config.card_count ? "/dev/null" : path, about, 0);
}

__attribute__((visibility("default"))) int stat64(const char *path, struct stat64 *about)
{
    return stat(path, (struct stat *)about);
}
