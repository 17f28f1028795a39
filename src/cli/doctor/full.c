#include "cli/doctor/full.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/say.h"
#include "base/system.h"
#include "base/text.h"
#include "cli/doctor/findings_print.h"
#include "cli/doctor/markdown.h"
#include "cli/doctor/training.h"
#include "cli/run/preload.h"

enum {
    TOTAL_MS = 112 * 1000,
    /* Steps share the time that is left. Most need far less than their share, so each may take
     * several; after many hangs the limits shrink, and the later steps still run. */
    SHARES_FOR_A_STEP = 5,
    TRAINING_SHARES = 20,
    MOST_WORDS = 24,
};

struct full {
    const char *path;
    uint64_t deadline, timeout_ms;
    char *preload; /* the user's own LD_PRELOAD, or NULL */
    char overspill[PATH_MAX], check[PATH_MAX];
    FILE *body; /* the report's sections */
    char section[128];
    int shares_left;
    int passed, failed, skipped; /* of the steps that test overspill */
    int stopped;                 /* of those that question the driver */
};

static void say_cannot_write(const char *path)
{
    char shown[512];

    say("cannot write %s: %s", text_printable(shown, sizeof shown, path), strerror(errno));
}

struct full *full_open(const char *report_path, unsigned timeout_seconds)
{
    /* An older report stays whole until the new one is ready. */
    int fd = open(report_path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    const char *preload = getenv("LD_PRELOAD");

    if (fd < 0) {
        say_cannot_write(report_path);
        return NULL;
    }
    close(fd);
    struct full *full = allocate(sizeof *full);
    full->path = report_path;
    full->deadline = clock_ms(CLOCK_MONOTONIC) + TOTAL_MS;
    full->timeout_ms = timeout_seconds * UINT64_C(1000);
    full->preload = preload ? strdup(preload) : NULL;
    return full;
}

static uint64_t time_left(const struct full *full)
{
    return excess(full->deadline, clock_ms(CLOCK_MONOTONIC));
}

static void begin_section(struct full *full, const char *title)
{
    if (strcmp(title, full->section) == 0)
        return;
    (void)snprintf(full->section, sizeof full->section, "%s", title);
    (void)fprintf(full->body, "\n## %s\n", title);
    say("checking: %s", title);
}

static void record(struct full *full, const char *label, const struct step *step, bool is_ours)
{
    const char *how = step->end == STEP_SKIPPED ? "skipped" : is_ours ? "FAILED" : "stopped";
    char reason[sizeof step->reason + 16] = "";

    (void)fprintf(full->body, "\n`%s`\n\n", label);
    markdown_block(full->body, step->output);
    if (step->end != STEP_DONE)
        text_add(reason, sizeof reason, "%s: %s", how, step->reason);
    markdown_block(full->body, reason);
    if (step->end == STEP_STOPPED)
        say("  %s %s", label, reason);
    full->passed += is_ours && step->end == STEP_DONE;
    full->skipped += is_ours && step->end == STEP_SKIPPED;
    full->failed += is_ours && step->end == STEP_STOPPED;
    full->stopped += !is_ours && step->end == STEP_STOPPED;
}

static size_t add_words(char **words, size_t count, char *text)
{
    while (text && *text && count < MOST_WORDS / 2)
        words[count++] = strsep(&text, " ");
    return count;
}

/* A line of the plan: the title, overspill's options and the step's words, with tabs between. */
static void run_line(struct full *full, char *line)
{
    char *title = strsep(&line, "\t"), *options = strsep(&line, "\t"), *words[MOST_WORDS] = {0};
    char label[128];
    size_t count = 0;
    struct step step;

    if (!line)
        return;
    bool is_ours = options[0];
    (void)snprintf(label, sizeof label, "%s", line);
    if (is_ours) {
        words[count++] = full->overspill;
        words[count++] = "--quiet";
        count = add_words(words, count, options);
    }
    words[count++] = full->check;
    add_words(words, count, line);

    uint64_t shares = smaller(SHARES_FOR_A_STEP, full->shares_left);
    uint64_t limit = time_left(full) * shares / larger(full->shares_left--, 1);
    begin_section(full, title);
    step_run(words, smaller(limit, full->timeout_ms), &step);
    record(full, label, &step, is_ours);
}

static void run_steps(struct full *full)
{
    char python[PATH_MAX], script[PATH_MAX];
    struct step plan = {STEP_STOPPED,
                        .reason = "overspill-check is missing; install overspill again"};
    struct step training = {STEP_SKIPPED, .reason = "python3 has no PyTorch"};

    if (realpath("/proc/self/exe", full->overspill) &&
        preload_find("overspill-check", full->check) && preload_find("train.py", script))
        step_run((char *[]){full->check, "plan", NULL}, full->timeout_ms, &plan);
    if (plan.end != STEP_DONE) {
        record(full, "plan", &plan, true);
        return;
    }
    bool has_pytorch = training_find_python(full->overspill, python);
    full->shares_left = has_pytorch ? 1 + TRAINING_SHARES : 1;
    for (const char *end = plan.output; (end = strchr(end, '\n')); end++)
        full->shares_left++;
    for (char *rest = plan.output; rest;)
        run_line(full, strsep(&rest, "\n"));

    begin_section(full, "Training with PyTorch");
    if (has_pytorch)
        training_compare(full->overspill, python, script, time_left(full), &training);
    record(full, "training", &training, true);
}

/* The steps use cuda:0. Returns false if there is no card to put there. */
static bool choose_card(const struct findings *findings)
{
    const struct card_findings *best = NULL;

    for (const struct card_findings *card = findings->cards;
         card < findings->cards + findings->card_count; card++)
        if (card->trial && card->problem != PROBLEM_CARD_FULL && card->problem != PROBLEM_NO_RAM &&
            (!best || card->ordinal < best->ordinal))
            best = card;
    if (best && best->ordinal != 0)
        setenv("CUDA_VISIBLE_DEVICES", uuid_text(best->trial->proof.uuid).text, 1);
    return best;
}

static void describe_machine(struct full *full, const struct findings *findings)
{
    struct utsname system = {0};
    char *text = NULL;
    size_t length;
    FILE *out = open_memstream(&text, &length);

    if (!out)
        out_of_ram();
    uname(&system);
    (void)fprintf(out, "overspill  " OVERSPILL_VERSION " on Linux %s\n", system.release);
    findings_print(out, findings, false);
    (void)fclose(out);
    (void)fputs("\n## The computer, and the short test\n\n", full->body);
    markdown_block(full->body, text);
    free(text);
}

static bool write_report(const char *path, const char *verdict, const char *body)
{
    FILE *out = fopen(path, "we");
    bool written = out && fprintf(out, "# overspill doctor --full\n\n%s\n%s", verdict, body) > 0;

    if (out && fclose(out) != 0)
        written = false;
    if (!written)
        say_cannot_write(path);
    return written;
}

bool full_check(struct full *full, struct findings *findings)
{
    char verdict[512] = "", shown[512], *body = NULL;
    size_t length;

    if (!(full->body = open_memstream(&body, &length)))
        out_of_ram();
    describe_machine(full, findings);
    if (full->preload)
        setenv("LD_PRELOAD", full->preload, 1);
    else
        unsetenv("LD_PRELOAD");
    if (choose_card(findings)) {
        run_steps(full);
        text_add(verdict, sizeof verdict,
                 "Of overspill's checks, %d passed and %d failed, with %d skipped. %d of the "
                 "questions to the driver stopped early.",
                 full->passed, full->failed + (findings->problem != PROBLEM_NONE), full->skipped,
                 full->stopped);
    } else {
        text_add(verdict, sizeof verdict, "No card could be used, so nothing more was checked.");
    }
    (void)fclose(full->body);
    bool written = write_report(full->path, verdict, body);

    if (full->failed && !findings->problem) {
        findings->problem = PROBLEM_TEST_FAILED;
        (void)snprintf(findings->message, sizeof findings->message,
                       "The short test passed, but the full one did not.");
    }
    text_add(findings->message, sizeof findings->message, "\n%s", verdict);
    if (written)
        text_add(findings->message, sizeof findings->message,
                 "\nThe report is in %s. It names no user, computer or path, and was sent nowhere.",
                 text_printable(shown, sizeof shown, full->path));
    free(body);
    free(full->preload);
    free(full);
    return written;
}
