#include "cli/explain/job.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/size.h"
#include "base/system.h"
#include "base/text.h"
#include "cli/explain/fixes.h"
#include "cli/explain/hint.h"
#include "cli/explain/print.h"
#include "job/output/messages.h"

#define SIZE(bytes) (size_text(bytes).text)

struct refusal {
    const struct snapshot *job;
    const struct shortage *shortage;
    const struct snapshot_card *card;
    const struct invocation *invocation;
    struct diagnosis *out;
};

/* Keeps a figure from a ledger, which any of the job's processes can write to, safe to add up. */
static int64_t bounded(uint64_t bytes)
{
    return (int64_t)(bytes < UINT64_C(1) << 60 ? bytes : UINT64_C(1) << 60);
}

static void fix_by_option(const struct refusal *refusal, enum option_id option, const char *value)
{
    diagnosis_command(
        refusal->out, "%s",
        invocation_line(refusal->invocation, (struct change){option, .value = value}).text);
}

/* The first few of the program's own settings that are not on yet go into one command, so that the
 * next run is likely to be the last. `ram` is a value for --ram, or NULL. */
static void advise_smaller(const struct refusal *refusal, const char *ram)
{
    const struct invocation *invocation = refusal->invocation;
    const struct program *program = invocation->program;
    struct change change = {OPTION_RAM, .value = ram};
    char first[SENTENCES] = "", rest[SENTENCES] = "";
    size_t count = 0;

    for (const struct remedy *remedy = program->remedies; remedy->setting; remedy++) {
        if (!invocation_lacks(invocation, remedy))
            continue;
        bool is_first = count < COUNT(change.remedies);
        text_add(is_first ? first : rest, SENTENCES, " %s%s %s.",
                 remedy->removes ? "Leaving out " : "", remedy->setting, remedy->effect);
        if (is_first)
            change.remedies[count++] = remedy;
    }
    if (!count && refusal->card->ordinal == NO_ORDINAL) {
        diagnosis_fix(refusal->out,
                      "Lower the program's resolution, quality or workload settings.");
        return;
    }
    if (!count) {
        advise_smaller_job(refusal->out, !program->settings && invocation->may_train);
        return;
    }
    diagnosis_fix(refusal->out, "Make the job smaller with %s.%s", program->settings, first);
    if (invocation_takes_remedies(invocation))
        diagnosis_command(refusal->out, "%s", invocation_line(invocation, change).text);
    if (rest[0])
        diagnosis_fix(refusal->out, "If that is not enough, there is more.%s", rest);
}

static void advise_freeing_ram(const struct refusal *refusal)
{
    if (refusal->shortage->cause == SHORTAGE_CGROUP) {
        diagnosis_fix(refusal->out,
                      "Raise the memory limit of the container or batch job: --memory "
                      "in Docker, --mem in Slurm.");
        return;
    }
    diagnosis_fix(refusal->out,
                  "Close programs that use a lot of RAM, or add RAM. Swap cannot hold "
                  "spilled memory. This lists the largest users:");
    diagnosis_command(refusal->out, "ps -eo rss,comm --sort=-rss | head");
}

static void advise_budget(const struct refusal *refusal)
{
    const struct shortage *shortage = refusal->shortage;
    char advised[24];

    diagnosis_say(refusal->out,
                  "The GPU was full, and the job reached its limit of %s of system "
                  "RAM (--ram).",
                  SIZE(shortage->limit));
    enum ram_outlook outlook = advised_ram(shortage, advised);
    if (outlook == RAM_TOO_LITTLE) {
        diagnosis_note(refusal->out,
                       "A higher limit would not be enough: this computer could spare only %s in "
                       "all, and the job needed at least %s and was still growing.",
                       SIZE(shortage->spilled + shortage->ram_spare),
                       SIZE(shortage->spilled + shortage->ram_needed));
        advise_smaller(refusal, NULL);
        advise_freeing_ram(refusal);
        return;
    }
    if (outlook == RAM_UNLIKELY) {
        diagnosis_note(refusal->out,
                       "Even all the RAM that this computer can spare is unlikely to do. It is "
                       "only %s more, and the job held %s and was still growing.",
                       SIZE(shortage->ram_spare), SIZE(shortage->vram + shortage->spilled));
        advise_smaller(refusal, advised);
    }
    diagnosis_fix(refusal->out,
                  "%s all the %s of RAM that this computer can spare. It takes only what it needs, "
                  "which is at least %s:",
                  outlook == RAM_UNLIKELY ? "Or try the job as it is, with" : "Allow the job",
                  SIZE(shortage->spilled + shortage->ram_spare),
                  SIZE(shortage->spilled + shortage->ram_needed));
    fix_by_option(refusal, OPTION_RAM, advised);
    if (outlook == RAM_UNLIKELY)
        advise_freeing_ram(refusal);
    else
        advise_smaller(refusal, advised);
}

static void advise_not_spilling(const struct refusal *refusal)
{
    struct diagnosis *out = refusal->out;

    if (refusal->job->policy == POLICY_OFF) {
        diagnosis_say(out, "The GPU was full, and spilling was turned off (--policy off).");
        diagnosis_fix(out, "Turn spilling on:");
        fix_by_option(refusal, OPTION_POLICY, "auto");
    } else {
        diagnosis_say(out,
                      "The GPU was full, and the driver would not place this request in system "
                      "RAM. No limit of overspill's was reached.");
        diagnosis_fix(out, "Check what this driver allows, and who else is using the card:");
        diagnosis_command(out, "overspill doctor");
    }
    advise_smaller(refusal, NULL);
}

static void advise_shortage(const struct refusal *refusal)
{
    const struct shortage *shortage = refusal->shortage;
    struct diagnosis *out = refusal->out;

    switch (shortage->cause) {
    case SHORTAGE_RAM_BUDGET:
        advise_budget(refusal);
        break;
    case SHORTAGE_MACHINE:
    case SHORTAGE_CGROUP:
        diagnosis_say(out,
                      "The GPU was full, and so was system RAM: the job needed at least %s "
                      "more, and %s could spare only %s.",
                      SIZE(shortage->ram_needed),
                      shortage->cause == SHORTAGE_CGROUP ? "its container" : "this computer",
                      SIZE(shortage->ram_spare));
        advise_smaller(refusal, NULL);
        advise_freeing_ram(refusal);
        break;
    case SHORTAGE_CARD_FULL:
        diagnosis_say(out,
                      "The job could not start on %s: the card was already full, and the "
                      "few hundred MiB that the driver needs cannot be spilled.",
                      card_text(refusal->card->uuid, refusal->card->ordinal).text);
        advise_finding_others(out);
        diagnosis_fix(out, "If the computer has another card, run on the emptiest one:");
        fix_by_option(refusal, OPTION_GPU, "auto");
        break;
    default:
        advise_not_spilling(refusal);
    }
}

static void diagnose(const struct snapshot *job, const struct invocation *invocation,
                     struct diagnosis *out)
{
    static const struct snapshot_card unnamed = {.vram_limit = NO_LIMIT};
    const struct shortage *shortage = &job->last_shortage;
    bool named = shortage->card >= 0 && shortage->card < job->card_count;
    struct refusal refusal = {job, shortage, named ? &job->cards[shortage->card] : &unnamed,
                              invocation, out};

    *out = (struct diagnosis){.request = bounded(shortage->request),
                              .capacity = bounded(refusal.card->total_bytes)};
    diagnosis_share(out, "vram_bytes", "Your job, on the card", bounded(shortage->vram));
    diagnosis_share(out, "spilled_bytes", "Your job, in system RAM", bounded(shortage->spilled));
    if (out->capacity > 0 && out->request > out->capacity)
        diagnosis_note(out, "One request alone, of %s, was larger than the whole card.",
                       SIZE(shortage->request));
    if (out->request >= ABSURD_REQUEST)
        advise_checking_request(out);
    advise_shortage(&refusal);
    if (refusal.card->vram_limit < refusal.card->total_bytes &&
        shortage->cause != SHORTAGE_CARD_FULL)
        diagnosis_fix(out, "Raise or remove --vram, which holds the job to %s of the card's %s.",
                      SIZE(refusal.card->vram_limit), SIZE(refusal.card->total_bytes));
}

static void say_diagnosis(const struct snapshot *snapshot, const struct invocation *invocation)
{
    /* Programs catch the error and go on, so an old one need not be why the job failed. */
    enum { RECENT_MS = 120 * 1000 };
    struct diagnosis diagnosis;
    char *text = NULL;
    size_t length = 0;

    diagnose(snapshot, invocation, &diagnosis);
    if (snapshot->elapsed_ms > snapshot->last_shortage.elapsed_ms + RECENT_MS)
        diagnosis_note(&diagnosis,
                       "That was %" PRIu64 " minutes before the job ended, so it may "
                       "have failed for another reason.",
                       (snapshot->elapsed_ms - snapshot->last_shortage.elapsed_ms) / 60000);
    FILE *out = open_memstream(&text, &length);
    if (!out)
        return;
    /* With a trainer's long command in it twice, this is more than say() takes. */
    (void)fputs("overspill: why the job ran out of memory:\n\n", out);
    diagnosis_print(out, &diagnosis);
    if (fclose(out) == 0)
        write_quietly(STDERR_FILENO, text, length);
    free(text);
}

void explain_job(const struct snapshot *snapshot, const struct options *options,
                 char *const *command, struct job_end end)
{
    if (end.known && end.exit_status == 0)
        return;
    struct invocation *invocation = invocation_read(snapshot, options, command);

    if (snapshot->last_shortage.cause != SHORTAGE_NONE)
        say_diagnosis(snapshot, invocation);
    else
        hint_say(snapshot, invocation, end);
    free(invocation);
}
