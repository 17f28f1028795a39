#include "cli/run/run.h"

#include "base/say.h"
#include "base/system.h"
#include "base/text.h"
#include "cli/common/args.h"
#include "cli/explain/job.h"
#include "cli/run/child.h"
#include "cli/run/frameworks.h"
#include "cli/run/preload.h"
#include "cli/run/pytorch_layer.h"
#include "cli/run/unseen.h"
#include "job/ledger/job.h"
#include "job/machine/machine.h"
#include "job/machine/visible.h"
#include "job/output/outputs.h"
#include "job/output/recorder.h"
#include "job/output/summary.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

static const char help[] =
    "Usage: overspill [run] [OPTIONS] [--] COMMAND...\n"
    "Runs a CUDA or Vulkan program, and lets what does not fit on the card spill\n"
    "into system RAM.\n"
    "\n"
    "  --policy NAME    auto (the default), overlap, stage, spill or off\n"
    "  --vram SIZE      the most VRAM that the job may allocate on each card\n"
    "  --ram SIZE       the most that it may spill (default: 50% of RAM)\n"
    "  --reserve SIZE   VRAM to keep free for other programs once the card overflows\n"
    "  --keep-vram      never lend this job's VRAM to your other overspill jobs\n"
    "  --gpu CARDS      auto, or numbers as in nvidia-smi, or UUIDs; hides the others\n"
    "  --advertise      report the RAM budget to the job as GPU memory\n"
    "  --quiet          print nothing about the job\n"
    "  --summary FILE   write the job's figures as JSON when it ends\n"
    "  --record FILE    record memory over time, for `overspill report`\n"
    "  --help           show this help\n"
    "  --version        show the version\n"
    "\n"
    "A SIZE is written like 8G, 7.5GiB, 512M or 50%. Each option is also a variable,\n"
    "such as OVERSPILL_RAM=16G. The exit status is the command's.\n"
    "\n"
    "Other commands, each with a help of its own:\n"
    "  overspill doctor           prove that spilling works on this computer\n"
    "  overspill explain [FILE]   say why a log's job ran out of memory, and what to do\n"
    "  overspill top              watch VRAM and spilled memory, by card and process\n"
    "  overspill report FILE      turn a recording into a web page\n"
    "  overspill kernel install   add a Jupyter kernel that runs under overspill\n";

enum { FLAG_FIRST = 256, FLAG_HELP = 'h', FLAG_VERSION = 'V', PARSED = -1 };
enum { FIRST_CHECK_MS = 100, LONGEST_CHECK_MS = 30000 };

#define NEVER UINT64_MAX

struct run {
    struct options options;
    char **command;
    struct job job;
    struct child child;
    struct outputs outputs;
    uint64_t oom_kills;
    pid_t jupyter_server;
};

/* Returns PARSED, with optind at the command, or else the status to exit with. */
static int parse_flags(int argc, char **argv, const char *flags[OPTIONS])
{
    struct option known[OPTIONS + 4] = {
        [OPTIONS] = {"help", no_argument, NULL, FLAG_HELP},
        {"version", no_argument, NULL, FLAG_VERSION},
        /* Scripts may use this abbreviation, which is older than --reserve. */
        {"re", required_argument, NULL, FLAG_FIRST + OPTION_RECORD}};

    for (int id = 0; id < OPTIONS; id++)
        known[id] = (struct option){option_names[id].flag, option_names[id].has_value, NULL,
                                    FLAG_FIRST + id};
    for (int answer; (answer = getopt_long(argc, argv, "+:hV", known, NULL)) != -1;) {
        if (answer == FLAG_HELP || answer == FLAG_VERSION) {
            (void)fputs(answer == FLAG_HELP ? help : "overspill " OVERSPILL_VERSION "\n", stdout);
            return finish_output(0);
        }
        if (answer < FLAG_FIRST)
            return refuse_option(answer, argv, "overspill");
        flags[answer - FLAG_FIRST] = optarg ? optarg : "1";
    }
    return PARSED;
}

/* What we do ourselves, once for the whole job, must not be done again by its processes or by
 * an overspill that it starts. */
static void export_options(const struct options *options)
{
    for (enum option_id id = 0; id < OPTIONS; id++)
        if (id == OPTION_GPU || id == OPTION_SUMMARY || id == OPTION_RECORD)
            unsetenv(option_names[id].variable);
        else if (options->from_flag[id])
            setenv(option_names[id].variable, options->text[id], 1);
}

static void choose_cards(const struct options *options)
{
    char message[4000];

    if (!options->text[OPTION_GPU])
        return;
    if (!gpus_select(options->text[OPTION_GPU], message, sizeof message))
        options_refuse(options, OPTION_GPU, message);
    if (!options->quiet)
        say("%s", message);
}

/* A Jupyter kernel watches its parent so as to end with the server, but its parent is us. */
static pid_t jupyter_server(void)
{
    const char *pid = getenv("JPY_PARENT_PID");

    return pid && strtol(pid, NULL, 10) == getppid() ? getppid() : 0;
}

static void watch(struct run *run)
{
    uint64_t now = clock_ms(CLOCK_MONOTONIC), interval = FIRST_CHECK_MS;
    uint64_t next_check = run->options.quiet || run->job.fd < 0 ? NEVER : now + interval;
    uint64_t next_sample = run->outputs.recording ? now + interval : NEVER;
    uint64_t longest_wait = run->jupyter_server ? 1000 : INT32_MAX;

    do {
        if (run->jupyter_server && getppid() != run->jupyter_server)
            kill(run->child.pid, SIGKILL);
        now = clock_ms(CLOCK_MONOTONIC);
        if (now >= next_sample)
            next_sample = now + recorder_take(run->outputs.recording, job_snapshot(&run->job));
        if (now >= next_check) {
            interval = MIN(interval * 3 / 2, LONGEST_CHECK_MS);
            next_check = unseen_check_processes() ? NEVER : now + interval;
        }
    } while (!child_wait(&run->child, MIN(MIN(next_sample, next_check) - now, longest_wait)));
}

static bool any_vanished(const struct snapshot *snapshot)
{
    for (int i = 0; i < snapshot->process_count; i++)
        if (snapshot->processes[i].vanished)
            return true;
    return false;
}

static struct job_end how_it_ended(const struct run *run, const struct snapshot *snapshot)
{
    int status = run->child.status;
    struct job_end end = {.known = true, .signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0};

    end.exit_status = end.signal ? 128 + end.signal : WEXITSTATUS(status);
    end.oom_nearby = end.exit_status != 0 && machine_oom_kills() > run->oom_kills;
    /* A launcher whose worker was killed exits with a status of its own choosing. */
    bool killed = end.exit_status == 128 + SIGKILL || (!end.signal && any_vanished(snapshot));
    end.oom_killed = end.oom_nearby && killed;
    return end;
}

static void conclude(struct run *run)
{
    struct snapshot *snapshot = job_snapshot(&run->job);
    struct job_end end = how_it_ended(run, snapshot);

    if (run->outputs.recording)
        record_close(run->outputs.recording, snapshot, end);
    if (run->outputs.summary_fd >= 0)
        summary_save(run->outputs.summary_fd, snapshot, end);
    /* A job is often killed while it loads its model, before it has started CUDA. */
    if ((job_used(&run->job) || end.oom_killed) && !run->options.quiet) {
        summary_say(snapshot, end);
        explain_job(snapshot, &run->options, run->command, end);
    }
    free(snapshot);
}

int run_main(int argc, char **argv)
{
    const char *flags[OPTIONS] = {0};
    char line[1024];
    int status = parse_flags(argc, argv, flags);

    if (status != PARSED)
        return status;
    struct run run = {.options = options_read(flags), .jupyter_server = jupyter_server()};
    char **command = run.command = argv + optind;
    if (!command[0]) {
        say("give a command to run, as in `overspill python train.py`; see `overspill --help`");
        return EXIT_OURS;
    }
    if (!preload_library())
        return EXIT_OURS;
    pytorch_layer_offer(&run.options);
    choose_cards(&run.options);
    run.job = job_create(random_number(), &run.options, text_command(line, sizeof line, command));
    if (!job_export(&run.job)) {
        say("overspill is already running %d levels deep", JOB_DEPTH);
        return EXIT_OURS;
    }
    run.outputs = outputs_open(&run.options, true);
    if (run.outputs.recording)
        recorder_take(run.outputs.recording, job_snapshot(&run.job));
    run.oom_kills = machine_oom_kills();
    export_options(&run.options);
    if (run.options.advertise && run.options.policy != POLICY_OFF)
        frameworks_allocate_on_demand();
    if (!run.options.quiet)
        unseen_check_command(command);
    if (!child_start(&run.child, command))
        return EXIT_OURS;
    watch(&run);
    conclude(&run);
    return child_imitate(&run.child);
}
