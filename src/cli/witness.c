#include "cli/witness.h"

#include "common/system.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define NAME "signal-witness"

static pid_t spawn(char *arguments_end)
{
    pid_t parent = getpid(), pid = fork();

    if (pid != 0)
        return pid;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    /* Under our own name, `pkill overspill` would reach it too and look like a group's signal. */
    size_t size = arguments_end - program_invocation_name;
    memset(program_invocation_name, 0, size);
    (void)snprintf(program_invocation_name, size, NAME);
    prctl(PR_SET_NAME, NAME);
    close(STDERR_FILENO);
    while (getppid() == parent)
        pause();
    _exit(0);
}

struct witness witness_start(char **command)
{
    while (command[1])
        command++;
    char *end = *command + strlen(*command) + 1;
    return (struct witness){.pid = spawn(end), .arguments_end = end};
}

bool witness_saw(struct witness *witness, int signal)
{
    uint64_t bit = UINT64_C(1) << (signal - 1);
    char status[8192];

    /* The kernel signals a group's younger members first, so the witness has it by now. */
    read_text(status, sizeof status, "/proc/%d/status", witness->pid);
    const char *line = strstr(status, "\nShdPnd:");
    uint64_t pending = line ? strtoull(line + strlen("\nShdPnd:"), NULL, 16) : 0;
    if (pending) {
        /* Pending signals cannot be cleared from outside, so a new witness takes over. */
        pid_t next = spawn(witness->arguments_end);
        witness_stop(witness);
        witness->pid = next;
    }
    bool saw = (witness->seen | pending) & bit;
    witness->seen = (witness->seen | pending) & ~bit;
    return saw;
}

void witness_stop(struct witness *witness)
{
    if (witness->pid > 0 && kill(witness->pid, SIGKILL) == 0)
        waitpid(witness->pid, NULL, 0);
    witness->pid = -1;
}
