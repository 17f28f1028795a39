#include "cli/doctor/trials.h"

#include "base/say.h"
#include "base/system.h"
#include "base/text.h"
#include "cli/doctor/step.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

struct runner {
    pid_t pid; /* 0 once it has ended */
    int status;
    struct job job;
    struct proof *proof;
    int proof_fd, output_fd;
};

static _Noreturn void execute(const struct runner *runner, int ordinal)
{
    char card[16], fd[16];

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    dup2(runner->output_fd, STDOUT_FILENO);
    dup2(runner->output_fd, STDERR_FILENO);
    fcntl(runner->proof_fd, F_SETFD, 0);
    (void)snprintf(card, sizeof card, "%d", ordinal);
    (void)snprintf(fd, sizeof fd, "%d", runner->proof_fd);
    job_export(&runner->job);
    execl("/proc/self/exe", PROOF_NAME, card, fd, NULL);
    _exit(EXIT_CANNOT_RUN);
}

static struct runner start(const struct options *options, int ordinal)
{
    struct runner runner = {
        .job = job_create(random_number(), options, "overspill doctor"),
        .proof_fd = fd_above_streams(memfd_create("overspill-proof", MFD_CLOEXEC)),
        .output_fd = fd_above_streams(memfd_create("overspill-output", MFD_CLOEXEC)),
    };

    /* doctor says these things in its own words. */
    job_mark_said(&runner.job, LEDGER_FIRST_SPILL);
    job_mark_said(&runner.job, LEDGER_STEPPED_DOWN);
    if (runner.output_fd < 0 || ftruncate(runner.proof_fd, sizeof *runner.proof) != 0 ||
        (runner.proof = mmap(NULL, sizeof *runner.proof, PROT_READ, MAP_SHARED, runner.proof_fd,
                             0)) == MAP_FAILED ||
        (runner.pid = fork()) < 0) {
        say("cannot start the test: %s", strerror(errno));
        exit(EXIT_OURS);
    }
    if (runner.pid == 0)
        execute(&runner, ordinal);
    return runner;
}

static void collect(struct runner *runner, unsigned timeout_seconds, struct trial *trial)
{
    struct snapshot *snapshot = job_snapshot(&runner->job);
    char *failure = trial->proof.failure;
    size_t size = sizeof trial->proof.failure;

    /* A process that is stuck inside the driver may never die, so we do not wait for it. */
    if (runner->pid)
        kill(runner->pid, SIGKILL);
    memcpy(&trial->proof, runner->proof, sizeof trial->proof);
    trial->shortage = snapshot->last_shortage.cause;
    for (int card = 0; card < snapshot->card_count; card++)
        if (memcmp(snapshot->cards[card].uuid, trial->proof.uuid, sizeof trial->proof.uuid) == 0)
            trial->policy = snapshot->cards[card].policy;
    read_last_line(runner->output_fd, trial->said, sizeof trial->said);
    if (trial->proof.step != PROOF_DONE && !failure[0]) {
        if (runner->pid)
            text_add(failure, size, "the driver did not answer within %u s", timeout_seconds);
        else if (WIFSIGNALED(runner->status))
            text_add(failure, size, "the test crashed (%s)", strsignal(WTERMSIG(runner->status)));
        else
            text_add(failure, size, "the test exited with %d", WEXITSTATUS(runner->status));
    }
    free(snapshot);
    munmap(runner->proof, sizeof *runner->proof);
    close(runner->proof_fd);
    close(runner->output_fd);
    job_close(&runner->job);
}

int trials_run(const struct options *options, unsigned timeout_seconds,
               struct trial out[LEDGER_CARDS])
{
    uint64_t deadline = clock_ms(CLOCK_MONOTONIC) + timeout_seconds * UINT64_C(1000);
    struct runner runners[LEDGER_CARDS];
    int count = 1;

    (void)signal(SIGCHLD, SIG_DFL);
    runners[0] = start(options, 0);
    for (int running = 1; running && clock_ms(CLOCK_MONOTONIC) < deadline;) {
        usleep(5000);
        for (struct runner *runner = runners; runner < runners + count; runner++)
            if (runner->pid && waitpid(runner->pid, &runner->status, WNOHANG) > 0) {
                runner->pid = 0;
                running--;
            }
        /* The first one tells us how many cards there are. */
        for (; count < runners[0].proof->card_count && count < LEDGER_CARDS; count++, running++)
            runners[count] = start(options, count);
    }
    for (int i = 0; i < count; i++)
        collect(&runners[i], timeout_seconds, &out[i]);
    return count;
}
