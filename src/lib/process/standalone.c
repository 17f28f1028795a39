#include "lib/process/standalone.h"

#include "base/lock.h"
#include "base/system.h"
#include "base/text.h"
#include "base/thread.h"
#include "job/output/outputs.h"
#include "job/output/recorder.h"
#include "job/output/summary.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { ENVIRONMENT_MAX = 256 * 1024, ENDING_WAIT_MS = 2000 };

static int summary_fd = -1;
static struct snapshot *(*take_snapshot)(void);

/* The lock is held over each use of the recording. */
static struct lock recording_lock = LOCK_WITH_RANK(RANK_RECORDING);
static struct recording *recording;

static bool preloads_us(int pid)
{
    char *text = allocate(ENVIRONMENT_MAX);
    ssize_t length = read_text(text, ENVIRONMENT_MAX, "/proc/%d/environ", pid);
    bool found = false;

    for (char *entry = text; entry < text + length && !found; entry += strlen(entry) + 1)
        found = strncmp(entry, "LD_PRELOAD=", 11) == 0 && strstr(entry, "liboverspill");
    free(text);
    return found;
}

struct job standalone_job(const struct options *options)
{
    static const enum option_id telling[] = {OPTION_VRAM, OPTION_RAM, OPTION_SUMMARY,
                                             OPTION_RECORD};
    struct process_info info = {0}, parent;
    int root = getpid();
    char command[1024];

    process_info(root, &info);
    while (info.parent > 0 && preloads_us(info.parent) && process_info(info.parent, &parent)) {
        root = info.parent;
        info = parent;
    }
    uint64_t token = hash_bytes(root, &info.started, sizeof info.started);
    /* A branch of the tree that was given other limits or files is a job of its own. */
    for (size_t i = 0; i < COUNT(telling); i++) {
        const char *text = options->text[telling[i]] ? options->text[telling[i]] : "";
        token = hash_bytes(token, text, strlen(text) + 1);
    }
    return job_find_or_create((struct job_address){.token = token}, options,
                              text_command_of(command, sizeof command, root));
}

static void *keep_recording(void *unused)
{
    for (;;) {
        struct snapshot *snapshot = take_snapshot();
        lock_take(&recording_lock);
        uint64_t interval = recording ? recorder_take(recording, snapshot) : 0;
        lock_drop(&recording_lock);
        if (!interval) {
            free(snapshot);
            return unused;
        }
        usleep(interval * 1000);
    }
}

void standalone_start(const struct account *account, const struct options *options,
                      struct snapshot *(*snapshot)(void))
{
    struct outputs outputs = outputs_open(options, account->job.created);

    summary_fd = outputs.summary_fd;
    recording = outputs.recording;
    take_snapshot = snapshot;
    if (recording)
        (void)thread_start("overspill-rec", keep_recording, NULL);
}

static void end_recording(const struct job *job)
{
    lock_take(&recording_lock);
    if (recording) {
        struct snapshot *snapshot = job_snapshot(job);
        record_close(recording, snapshot, (struct job_end){0});
        free(snapshot);
    }
    recording = NULL;
    lock_drop(&recording_lock);
}

void standalone_end(struct account *account, bool quiet)
{
    uint64_t deadline = clock_ms(CLOCK_MONOTONIC) + ENDING_WAIT_MS;

    if (account->job.fd >= 0 && !job_has_file(&account->job))
        return; /* the program has closed our descriptors */
    end_recording(&account->job);
    /* Processes leave one at a time, so that exactly one finds itself the last. */
    while (!job_try_lock(&account->job, JOB_LOCK_ENDING) && clock_ms(CLOCK_MONOTONIC) < deadline)
        usleep(1000);
    if (!account_leave(account)) {
        struct snapshot *snapshot = job_snapshot(&account->job);
        if (!quiet)
            summary_say(snapshot, (struct job_end){0});
        if (summary_fd >= 0)
            summary_save(summary_fd, snapshot, (struct job_end){0});
        free(snapshot);
    }
    job_unlock(&account->job, JOB_LOCK_ENDING);
}

void standalone_forget(void)
{
    summary_fd = -1;
    recording = NULL;
    recording_lock = (struct lock)LOCK_WITH_RANK(RANK_RECORDING);
}
