#include "cli/doctor/step.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/system.h"
#include "base/text.h"

enum { EXIT_SKIPPED = 77 };

void read_last_line(int fd, char *out, unsigned size)
{
    char text[1024] = "";
    off_t end = lseek(fd, 0, SEEK_END);
    ssize_t length = pread(fd, text, sizeof text - 1, MAX(end - (off_t)sizeof text + 1, 0));

    while (length > 0 && text[length - 1] == '\n')
        text[--length] = '\0';
    const char *line = strrchr(text, '\n') ? strrchr(text, '\n') + 1 : text;
    text_printable(out, size, line + (strncmp(line, "overspill: ", 11) == 0 ? 11 : 0));
}

static _Noreturn void execute(char *const words[], int output, int errors)
{
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    dup2(open("/dev/null", O_RDONLY), STDIN_FILENO);
    dup2(output, STDOUT_FILENO);
    dup2(errors, STDERR_FILENO);
    execvp(words[0], words);
    _exit(EXIT_NOT_FOUND);
}

static bool ends_by(pid_t child, uint64_t deadline, int *status)
{
    while (waitpid(child, status, WNOHANG) != child) {
        if (clock_ms(CLOCK_MONOTONIC) >= deadline)
            return false;
        usleep(2000);
    }
    return true;
}

static void wait_for(pid_t child, uint64_t limit_ms, int errors, struct step *out)
{
    char said[1024];
    int status = 0;
    bool ended = ends_by(child, clock_ms(CLOCK_MONOTONIC) + limit_ms, &status);

    if (!ended) {
        /* It should give back its memory before the next step, but one that is stuck inside the
         * driver may never die. */
        kill(-child, SIGKILL);
        ends_by(child, clock_ms(CLOCK_MONOTONIC) + 300, &status);
    }
    read_last_line(errors, said, sizeof said);
    if (!ended)
        text_add(out->reason, sizeof out->reason, "no answer within %.0f s",
                 (double)limit_ms / 1e3);
    else if (WIFSIGNALED(status))
        text_add(out->reason, sizeof out->reason, "it crashed (%s)", strsignal(WTERMSIG(status)));
    else if (status == 0)
        out->end = STEP_DONE;
    else if (said[0])
        text_add(out->reason, sizeof out->reason, "%s", said);
    else
        text_add(out->reason, sizeof out->reason, "it exited with %d", WEXITSTATUS(status));
    if (ended && WIFEXITED(status) && WEXITSTATUS(status) == EXIT_SKIPPED)
        out->end = STEP_SKIPPED;
}

void step_run(char *const words[], uint64_t limit_ms, struct step *out)
{
    *out = (struct step){.end = STEP_STOPPED};
    if (limit_ms == 0) {
        text_add(out->reason, sizeof out->reason, "not run, since earlier steps took all the time");
        return;
    }
    int output = fd_above_streams(memfd_create("overspill-output", MFD_CLOEXEC));
    int errors = fd_above_streams(memfd_create("overspill-errors", MFD_CLOEXEC));
    pid_t child = output < 0 || errors < 0 ? -1 : fork();

    if (child == 0)
        execute(words, output, errors);
    if (child < 0) {
        text_add(out->reason, sizeof out->reason, "it could not start: %s", strerror(errno));
    } else {
        wait_for(child, limit_ms, errors, out);
        ssize_t length = pread(output, out->output, sizeof out->output - 1, 0);
        while (length > 0 && out->output[length - 1] == '\n')
            out->output[--length] = '\0';
    }
    close(output);
    close(errors);
}
