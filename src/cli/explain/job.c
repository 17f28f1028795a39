/* The diagnosis of a job that ran under overspill, from the ledger's figures instead of a log. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/say.h"
#include "base/size.h"
#include "base/text.h"
#include "cli/explain/advice.h"
#include "cli/explain/explain.h"
#include "job/output/messages.h"

#define SIZE(bytes) (size_text(bytes).text)

struct refusal {
    const struct snapshot *job;
    const struct shortage *shortage;
    const struct snapshot_card *card;
    const struct options *options;
    struct diagnosis *out;
};

/* Keeps a figure from a ledger, which any of the job's processes can write to, safe to add up. */
static int64_t bounded(uint64_t bytes)
{
    return (int64_t)(bytes < UINT64_C(1) << 60 ? bytes : UINT64_C(1) << 60);
}

/* Words that were cut short or have bytes that we cannot show would not run if pasted. */
static const char *pastable(const char *words, const char *otherwise)
{
    char shown[200];

    return words[0] && strcmp(text_printable(shown, sizeof shown, words), words) == 0 ? words
                                                                                      : otherwise;
}

static void add_option(char *line, size_t size, enum option_id id, const char *value)
{
    char word[256], quoted[256];

    (void)snprintf(word, sizeof word, "%s", value);
    /* A variable from a file saved on Windows ends in a carriage return. */
    if (id != OPTION_SUMMARY && id != OPTION_RECORD)
        word[strcspn(word, "\r")] = '\0';
    text_command(quoted, sizeof quoted, (char *[]){word, NULL});
    text_add(line, size, " --%s %s", option_names[id].flag, pastable(quoted, "YOUR_VALUE"));
}

/* The user's command line again, with one option changed. */
static void fix_by_option(const struct refusal *refusal, enum option_id changed, const char *value)
{
    const struct options *options = refusal->options;
    char line[1024] = "";

    for (enum option_id id = 0; id < OPTIONS; id++)
        if (option_names[id].has_value && (id == changed || options->text[id]))
            add_option(line, sizeof line, id, id == changed ? value : options->text[id]);
    diagnosis_command(refusal->out, "overspill%s%s %s", line,
                      options->advertise ? " --advertise" : "",
                      pastable(refusal->job->command, "YOUR_COMMAND"));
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
    if (!advised_ram(shortage, advised)) {
        diagnosis_note(refusal->out,
                       "A higher limit would not be enough: the job needed at least %s "
                       "more, and this computer could spare %s.",
                       SIZE(shortage->ram_needed), SIZE(shortage->ram_spare));
        advise_smaller_batch(refusal->out);
        advise_freeing_ram(refusal);
        return;
    }
    diagnosis_fix(refusal->out,
                  "Raise the limit. The job needs at least %s of RAM and may need more; this "
                  "computer can spare %s:",
                  SIZE(shortage->spilled + shortage->ram_needed),
                  SIZE(shortage->spilled + shortage->ram_spare));
    fix_by_option(refusal, OPTION_RAM, advised);
    advise_smaller_batch(refusal->out);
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
    advise_smaller_batch(out);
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
        advise_freeing_ram(refusal);
        advise_smaller_batch(out);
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

static void diagnose(const struct snapshot *job, const struct options *options,
                     struct diagnosis *out)
{
    static const struct snapshot_card unnamed = {.vram_limit = NO_LIMIT};
    const struct shortage *shortage = &job->last_shortage;
    bool named = shortage->card >= 0 && shortage->card < job->card_count;
    struct refusal refusal = {job, shortage, named ? &job->cards[shortage->card] : &unnamed,
                              options, out};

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

void explain_job(const struct snapshot *snapshot, const struct options *options, struct job_end end)
{
    /* Programs catch the error and go on, so an old one need not be why the job failed. */
    enum { RECENT_MS = 120 * 1000 };
    struct diagnosis diagnosis;
    char *text = NULL;
    size_t length = 0;

    if (snapshot->last_shortage.cause == SHORTAGE_NONE || (end.known && end.exit_status == 0))
        return;
    diagnose(snapshot, options, &diagnosis);
    if (snapshot->elapsed_ms > snapshot->last_shortage.elapsed_ms + RECENT_MS)
        diagnosis_note(&diagnosis,
                       "That was %" PRIu64 " minutes before the job ended, so it may "
                       "have failed for another reason.",
                       (snapshot->elapsed_ms - snapshot->last_shortage.elapsed_ms) / 60000);
    FILE *out = open_memstream(&text, &length);
    if (!out)
        return;
    diagnosis_print(out, &diagnosis);
    if (fclose(out) == 0)
        say("why the job ran out of memory:\n\n%s", text);
    free(text);
}
