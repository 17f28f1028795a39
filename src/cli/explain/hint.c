#include "cli/explain/hint.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "base/say.h"
#include "base/size.h"
#include "base/system.h"
#include "base/text.h"

/* Python takes a few seconds to print a traceback and unload, and a launcher more to notice. */
enum { RECENT_MS = 60 * 1000 };

/* Less than this is a library's workspace, not the job going on. */
#define GROWTH (64 * MIB)

/* Programs catch errors and carry on. A sign may be why the job failed only if the job then took no
 * more memory, and soon ended. */
static const struct sign *last_word(const struct snapshot *snapshot, enum sign_kind kind)
{
    const struct sign *sign = &snapshot->signs[kind];

    return sign->seen && snapshot->elapsed_ms < sign->elapsed_ms + RECENT_MS &&
                   snapshot->usage.peak_total < sign->peak_total + GROWTH
               ? sign
               : NULL;
}

static void say_init_failed(uint64_t error)
{
    static const struct {
        uint64_t error;
        const char *meaning;
    } meanings[] = {
        {2, "out of memory, though not the card's: check `ulimit -v`"},
        {34, "the toolkit's stub was loaded in place of the driver"},
        {100, "no card is visible"},
        {803, "the driver was updated since the computer started"},
        {804, "a container's CUDA is too new for this driver"},
    };
    const char *meaning = "the driver failed";

    for (size_t i = 0; i < COUNT(meanings); i++)
        if (meanings[i].error == error)
            meaning = meanings[i].meaning;
    say("CUDA did not start (cuInit gave error %u: %s), so the job never reached the GPU. "
        "`overspill doctor` says what to do.",
        (unsigned)error, meaning);
}

/* The variable that holds a framework to a share of the card, or NULL. */
static const char *fraction_variable(void)
{
    static const char *const pytorch[] = {"PYTORCH_CUDA_ALLOC_CONF", "PYTORCH_ALLOC_CONF"};
    static const char *const others[] = {"XLA_PYTHON_CLIENT_MEM_FRACTION",
                                         "XLA_CLIENT_MEM_FRACTION", "CUPY_GPU_MEMORY_LIMIT"};

    for (size_t i = 0; i < COUNT(pytorch); i++) {
        const char *value = getenv(pytorch[i]);
        if (value && strstr(value, "per_process_memory_fraction"))
            return pytorch[i];
    }
    for (size_t i = 0; i < COUNT(others); i++)
        if (getenv(others[i]))
            return others[i];
    return NULL;
}

static void say_guess(const char *situation, const struct invocation *invocation)
{
    struct change change = {OPTION_ADVERTISE, .value = ""};
    struct command_line line = invocation_line(invocation, change);

    /* say() would cut a line that is longer than a pipe takes at once. */
    say("a guess: %s, make the card look larger to it: %s", situation,
        strlen(line.text) < 3000 ? line.text : "add --advertise after `overspill`");
}

void hint_say(const struct snapshot *snapshot, const struct invocation *invocation,
              struct job_end end)
{
    const struct sign *pinned = last_word(snapshot, SIGN_PINNED_REFUSED);
    const struct sign *size = last_word(snapshot, SIGN_SIZE_ASKED);
    const struct sign *pytorch = last_word(snapshot, SIGN_PYTORCH_ASKED);
    const char *fraction = fraction_variable();
    bool may_advertise = !invocation->options->advertise && snapshot->policy != POLICY_OFF;
    int signal = end.exit_status - 128;
    char situation[256] = "";

    /* Somebody stopped it, or the summary has named the cause. */
    if (signal == SIGINT || signal == SIGTERM || signal == SIGHUP || signal == SIGKILL ||
        signal == SIGPIPE || end.oom_killed)
        return;
    if (snapshot->signs[SIGN_INIT_FAILED].seen && !snapshot->usage.peak_total) {
        say_init_failed(snapshot->signs[SIGN_INIT_FAILED].value);
    } else if (pinned) {
        say("the driver refused to pin %s of system RAM for the program. CUDA calls that \"out of "
            "memory\" too, but it is not the card's, so spilling cannot help. Turn off the "
            "program's pinned memory (in PyTorch: pin_memory and non_blocking), or free some RAM.",
            size_text(pinned->value).text);
    } else if (fraction && (size || pytorch)) {
        say("a guess: if the error above is about memory, the job met the memory fraction or limit "
            "in %s, and never asked for more. Remove that setting, so that it can spill.",
            fraction);
    } else if (pytorch) {
        say("a guess: if the error above is \"out of memory\", PyTorch raised it without asking "
            "for the memory, so nothing could spill. A memory fraction does that: remove the call "
            "to set_per_process_memory_fraction.%s",
            may_advertise ? " If there is none, run it again with --advertise." : "");
    } else if (size && may_advertise) {
        text_add(situation, sizeof situation,
                 "the program asked how much memory the card has, was told %s, and took no more. "
                 "If it gave up because that is too little",
                 size_text(size->value).text);
        say_guess(situation, invocation);
    }
}
