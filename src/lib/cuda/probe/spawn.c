/* Starts the helper that lies beside this library, and reads its verdict. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"
#include "lib/cuda/probe/trial.h"

static char helper[PATH_MAX];
static const char *driver_path;

void trial_locate(void)
{
    struct link_map *driver;
    Dl_info own;

    if (!dladdr(helper, &own) || !realpath(own.dli_fname, helper) ||
        dlinfo(cu.library, RTLD_DI_LINKMAP, &driver) != 0)
        return;
    strrchr(helper, '/')[1] = '\0';
    text_add(helper, sizeof helper, "%s", TRIAL_HELPER);
    driver_path = driver->l_name;
}

/* It gets none of the program's streams, and no Ctrl-C that the program may mean to survive. */
static pid_t spawn(char **arguments, int report)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t all, none;
    pid_t child;

    sigfillset(&all);
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK |
                                              POSIX_SPAWN_SETPGROUP);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, report, STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);

    int error = posix_spawn(&child, helper, &actions, &attributes, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return error ? -1 : child;
}

enum verdict trial_in_helper(const struct trial *trial)
{
    char location[16] = "", node[16] = "", types[16] = "";
    char verdicts[2];
    CUuuid uuid;
    int ends[2];

    if (!driver_path || cu.cuDeviceGetUuid_v2(&uuid, trial->device) != CUDA_SUCCESS ||
        pipe2(ends, O_CLOEXEC | O_NONBLOCK) != 0)
        return VERDICT_UNKNOWN;
    struct uuid_text card = uuid_text((const unsigned char *)uuid.bytes);
    text_add(location, sizeof location, "%u", trial->host.type);
    text_add(node, sizeof node, "%d", trial->host.id);
    text_add(types, sizeof types, "%u", trial->handle_types);

    pid_t child =
        spawn((char *[]){TRIAL_HELPER, (char *)driver_path, card.text, location, node, types, NULL},
              ends[1]);
    /* If the program reaps it first, this fails only once the helper has ended. */
    if (child > 0)
        (void)TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));

    ssize_t count = read(ends[0], verdicts, sizeof verdicts);
    close(ends[0]);
    close(ends[1]);
    return count > 0 ? (enum verdict)verdicts[count - 1] : VERDICT_UNKNOWN;
}
