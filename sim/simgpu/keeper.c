#include "simgpu/keeper.h"

#include <dirent.h>
#include <err.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { COMMAND_FD = 3, STATE_FD, BYTES_FD };

static int watch(pid_t pid)
{
    return (int)syscall(SYS_pidfd_open, pid, 0);
}

static void name_file(char path[64], pid_t keeper, int fd)
{
    (void)snprintf(path, 64, "/proc/%d/fd/%d", keeper, fd);
}

static bool has_variable(pid_t pid, const char *wanted)
{
    char path[64], *variable = NULL;
    (void)snprintf(path, sizeof path, "/proc/%d/environ", pid);
    FILE *file = fopen(path, "r");
    if (!file)
        return false;
    bool found = false;
    for (size_t size = 0; !found && getdelim(&variable, &size, 0, file) > 0;)
        found = strcmp(variable, wanted) == 0;
    free(variable);
    (void)fclose(file);
    return found;
}

/* Watches some process that the command left running. Process numbers are reused, but a stale
 * variable only keeps us longer. */
static int watch_a_survivor(void)
{
    char wanted[96] = MACHINE_VARIABLE "=";
    name_file(wanted + strlen(wanted), getpid(), STATE_FD);
    DIR *processes = opendir("/proc");
    if (!processes)
        return -1;
    int fd = -1;
    for (struct dirent *entry; fd < 0 && (entry = readdir(processes));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0 && has_variable(pid, wanted))
            fd = watch(pid);
    }
    closedir(processes);
    return fd;
}

static _Noreturn void keep(int command, int state, int bytes)
{
    const int files[] = {fcntl(command, F_DUPFD, 16), fcntl(state, F_DUPFD, 16),
                         fcntl(bytes, F_DUPFD, 16)};
    for (int i = 0; i < 3; i++)
        dup2(files[i], COMMAND_FD + i);
    /* This also tells simgpu that we are ready, and frees the command's pipes to close. */
    for (int fd = 0; fd < COMMAND_FD; fd++)
        close(fd);
    closefrom(BYTES_FD + 1);
    prctl(PR_SET_NAME, "simgpu-keeper");

    for (int watched = COMMAND_FD; watched >= 0;) {
        (void)poll(&(struct pollfd){.fd = watched, .events = POLLIN}, 1, -1);
        close(watched);
        watched = watch_a_survivor();
        if (watched < 0) {
            /* A process shows no environment in the middle of an exec. */
            usleep(50000);
            watched = watch_a_survivor();
        }
    }
    _exit(0);
}

/* Forks twice, so that the command does not find a child that it never started. */
static pid_t detach(int state, int bytes)
{
    int command = watch(getpid()), news[2];
    if (command < 0 || pipe(news) != 0)
        err(125, "cannot watch the command");
    pid_t middle = fork(), keeper = -1;
    if (middle == 0) {
        setsid();
        close(news[0]);
        int ready = fcntl(news[1], F_DUPFD, 16);
        keeper = fork();
        if (keeper == 0)
            keep(command, state, bytes);
        _exit(write(ready, &keeper, sizeof keeper) < 0);
    }
    close(news[1]);
    while (read(news[0], &keeper, sizeof keeper) > 0)
        continue;
    if (keeper < 0)
        errx(125, "cannot start the process that keeps the machine");
    waitpid(middle, NULL, 0);
    close(news[0]);
    close(command);
    return keeper;
}

static int create_file(const char *name, off_t size)
{
    int fd = memfd_create(name, MFD_CLOEXEC);
    if (fd < 0 || ftruncate(fd, size) != 0)
        err(125, "cannot create %s", name);
    return fd;
}

void keeper_start(const struct config *config)
{
    int state = create_file("simgpu-state", sizeof(struct machine));
    int bytes = create_file("simgpu-bytes", (off_t)1 << 56);
    struct machine *machine =
        mmap(NULL, sizeof *machine, PROT_READ | PROT_WRITE, MAP_SHARED, state, 0);
    if (machine == MAP_FAILED)
        err(125, "cannot map the machine");
    machine->config = *config;

    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&machine->lock, &attributes);

    char path[64];
    pid_t keeper = detach(state, bytes);
    name_file(machine->bytes_path, keeper, BYTES_FD);
    name_file(path, keeper, STATE_FD);
    setenv(MACHINE_VARIABLE, path, 1);
}
