#include "cli/doctor/vulkan.h"

#include "base/deadline.h"
#include "base/system.h"
#include "cli/doctor/vulkan_proof.h"
#include "job/ledger/job.h"

#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static _Noreturn void prove(struct job *job, struct vulkan_proof *proof)
{
    int nowhere = open("/dev/null", O_WRONLY);

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    dup2(nowhere, STDOUT_FILENO);
    dup2(nowhere, STDERR_FILENO);
    job_export(job);
    vulkan_proof_run(proof); /* Vulkan's loader brings in the library, as the layer. */
    _exit(0);
}

static void run_child(struct job *job, struct vulkan_proof *proof, unsigned timeout_seconds)
{
    struct deadline deadline = deadline_in_ms(timeout_seconds * UINT64_C(1000));
    pid_t child = fork();

    if (child == 0)
        prove(job, proof);
    /* A process that is stuck inside the driver may never die, so we do not wait for that. */
    while (child > 0 && waitpid(child, NULL, WNOHANG) == 0)
        if (!deadline_pause(deadline)) {
            kill(child, SIGKILL);
            return;
        }
}

__attribute__((format(printf, 2, 3))) static struct vulkan_finding finding(const char *state,
                                                                           const char *format, ...)
{
    struct vulkan_finding out = {.state = state};
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(out.text, sizeof out.text, format, arguments);
    va_end(arguments);
    return out;
}

static struct vulkan_finding judge(const struct vulkan_proof *proof,
                                   const struct snapshot *snapshot)
{
    enum shortage_cause cause = snapshot->last_shortage.cause;

    if (!proof->done)
        return finding("failed", "the test crashed, or the driver did not answer in time");
    if (!proof->has_loader)
        return finding("unavailable", "not installed (libvulkan.so.1); CUDA does not need it");
    if (!proof->card[0])
        return finding("unavailable", "shows no card of NVIDIA's driver; CUDA does not need it");
    if (proof->failure[0] && cause == SHORTAGE_POLICY_OFF)
        return finding("failed", "cannot spill, since OVERSPILL_POLICY is off");
    if (proof->failure[0] && cause != SHORTAGE_NONE && cause != SHORTAGE_DRIVER)
        return finding("failed", "cannot spill, since no RAM is left for it");
    if (proof->failure[0])
        return finding("failed", "cannot spill on %s: %s", proof->card, proof->failure);
    if (!snapshot->usage.peak_spilled)
        return finding("failed", "cannot spill: overspill's layer was not loaded. Unset "
                                 "OVERSPILL_NO_VULKAN and VK_LOADER_LAYERS_DISABLE, or install "
                                 "overspill again");
    if (proof->block_refused)
        return finding("dedicated_only",
                       "spills on %s only what has an allocation to itself, which is seldom enough",
                       proof->card);
    return finding("works", "spills on %s", proof->card);
}

struct vulkan_finding vulkan_examine(const struct options *options, unsigned timeout_seconds)
{
    struct options capped = *options;
    struct vulkan_proof *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    if (shared == MAP_FAILED)
        out_of_ram();
    capped.text[OPTION_VRAM] = "0";
    capped.vram = (struct size){0};
    struct job job = job_create(random_number(), &capped, "overspill doctor");
    run_child(&job, shared, timeout_seconds);
    struct snapshot *snapshot = job_snapshot(&job);
    struct vulkan_finding found = judge(shared, snapshot);
    free(snapshot);
    job_close(&job);
    munmap(shared, sizeof *shared);
    return found;
}
