#include "cli/doctor/training.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/size.h"
#include "base/system.h"
#include "base/text.h"

/* Finding PyTorch, unlike importing it, takes no time. */
#define FIND_PYTORCH                                                                          \
    "import glob, importlib.util, os;"                                                        \
    "site = glob.escape(os.path.dirname(importlib.util.find_spec('torch').origin)) + '/../';" \
    "found = glob.glob(site + 'nvidia/*/lib/libcublas.so.1?');"                               \
    "found += glob.glob(site + 'torch/lib/libcublas.so.1?');"                                 \
    "print('\\nfolder', *map(os.path.dirname, found[:1]))"

static const char *last_line(const struct step *step)
{
    return strrchr(step->output, '\n') ? strrchr(step->output, '\n') + 1 : step->output;
}

static void add_library_folder(const char *folder)
{
    const char *old = getenv("LD_LIBRARY_PATH");
    char *list;

    if (asprintf(&list, "%s%s%s", old ? old : "", old && old[0] ? ":" : "", folder) < 0)
        out_of_ram();
    setenv("LD_LIBRARY_PATH", list, 1);
    free(list);
}

bool training_find_python(const char *overspill, char python[PATH_MAX])
{
    enum { LIMIT_MS = 4000 };
    struct step step;

    for (int beside = 1; beside >= 0; beside--) {
        int folder = beside ? (int)(basename(overspill) - overspill) : 0;

        (void)snprintf(python, PATH_MAX, "%.*spython3", folder, overspill);
        step_run((char *[]){python, "-c", FIND_PYTORCH, NULL}, LIMIT_MS, &step);
        if (step.end != STEP_DONE)
            continue;
        if (strchr(last_line(&step), '/'))
            add_library_folder(strchr(last_line(&step), '/'));
        return true;
    }
    return false;
}

struct outcome {
    char torch[64], digest[32];
    int learned;
    double step_ms;
    json_int_t peak_bytes;
};

static bool train(char *const words[], uint64_t limit_ms, struct step *step, struct outcome *out)
{
    const char *torch, *digest;

    step_run(words, limit_ms, step);
    json_t *json = json_loads(last_line(step), 0, NULL);
    bool read =
        step->end == STEP_DONE &&
        json_unpack(json, "{ss ss sb sF sI}", "torch", &torch, "digest", &digest, "learned",
                    &out->learned, "step_ms", &out->step_ms, "peak_bytes", &out->peak_bytes) == 0;
    if (read) {
        text_add(out->torch, sizeof out->torch, "%s", torch);
        text_add(out->digest, sizeof out->digest, "%s", digest);
    } else if (step->end == STEP_DONE) {
        step->end = STEP_STOPPED;
        text_add(step->reason, sizeof step->reason, "it printed no result");
    }
    step->output[0] = '\0';
    json_decref(json);
    return read;
}

static uint64_t peak_spilled(int summary_fd)
{
    lseek(summary_fd, 0, SEEK_SET);
    json_t *summary = json_loadfd(summary_fd, 0, NULL);
    uint64_t bytes = json_integer_value(json_object_get(summary, "peak_spilled_bytes"));

    json_decref(summary);
    return bytes;
}

static void judge(const struct outcome *alone, const struct outcome *capped, uint64_t spilled,
                  struct step *out)
{
    bool same = strcmp(alone->digest, capped->digest) == 0;

    text_add(out->output, sizeof out->output,
             "PyTorch %s, AdamW on a model that takes %s\n"
             "alone: %.1f ms a step\n"
             "with room for four fifths of it: %.1f ms a step, %.2f times as long; %s spilled\n",
             alone->torch, size_text(alone->peak_bytes).text, alone->step_ms, capped->step_ms,
             capped->step_ms / alone->step_ms, size_text(spilled).text);
    if (same && spilled && alone->learned) {
        text_add(out->output, sizeof out->output, "the losses and weights have the same bits");
        return;
    }
    out->end = alone->learned && !same ? STEP_STOPPED : STEP_SKIPPED;
    text_add(out->reason, sizeof out->reason, "%s",
             !alone->learned ? "the model learned nothing even alone, so its bits prove nothing"
             : same          ? "nothing spilled, so the same bits prove nothing"
                             : "WRONG BYTES: the losses or weights differ from the run alone");
}

void training_compare(char *overspill, char *python, char *script, uint64_t limit_ms,
                      struct step *out)
{
    uint64_t deadline = clock_ms(CLOCK_MONOTONIC) + limit_ms;
    struct outcome alone = {0}, capped = {0};
    char vram[32], summary[64];

    if (!train((char *[]){python, script, NULL}, limit_ms / 2, out, &alone)) {
        /* What fails without overspill says nothing about overspill. */
        text_add(out->reason, sizeof out->reason, " (without overspill)");
        out->end = STEP_SKIPPED;
        return;
    }
    int summary_fd = fd_above_streams(memfd_create("overspill-summary", MFD_CLOEXEC));
    (void)snprintf(summary, sizeof summary, "/proc/%d/fd/%d", getpid(), summary_fd);
    (void)snprintf(vram, sizeof vram, "%lluM",
                   (unsigned long long)(alone.peak_bytes / 5 * 4 / MIB));
    char *words[] = {overspill, "run", "--quiet", "--vram", vram, "--summary",
                     summary,   "--",  python,    script,   NULL};
    if (train(words, excess(deadline, clock_ms(CLOCK_MONOTONIC)), out, &capped))
        judge(&alone, &capped, peak_spilled(summary_fd), out);
    close(summary_fd);
}
