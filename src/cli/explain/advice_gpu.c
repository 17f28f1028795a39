#include "cli/explain/advice_gpu.h"

#include <inttypes.h>

#include "base/size.h"
#include "base/text.h"
#include "cli/explain/fixes.h"

#define SIZE(bytes) (size_text(bytes).text)
/* Less than this is not worth a fix of its own. */
#define WORTH_MENTIONING ((int64_t)GIB)

struct failure {
    const struct evidence *evidence;
    const struct card *card;
    enum source source;
    enum api api;
    const char *command; /* stands for the user's own */
    char gpu[32];        /* "GPU 1", or "the GPU" */
    struct diagnosis *out;
};

static bool has(const struct failure *failure, enum clue clue)
{
    return failure->evidence->clues & clue;
}

static bool is_vllm(enum source source)
{
    return source == SOURCE_VLLM_CACHE || source == SOURCE_VLLM_START;
}

static bool is_pytorch(const struct failure *failure)
{
    return (failure->source >= SOURCE_TORCH && failure->source <= SOURCE_TORCH_ASYNC) ||
           has(failure, CLUE_PYTORCH);
}

static bool is_framework(const struct failure *failure)
{
    return is_pytorch(failure) || failure->source == SOURCE_TENSORFLOW ||
           failure->source == SOURCE_JAX;
}

/* Where a log names no interface, these programs still use CUDA unless it says otherwise. */
static enum api api_of(const struct failure *failure)
{
    enum api api = failure->evidence->api;
    bool implied = is_framework(failure) || failure->evidence->program ||
                   (failure->source != SOURCE_ANY && failure->source != SOURCE_SIZE_CHECK);

    return api == API_UNKNOWN && implied ? API_CUDA : api;
}

static bool may_be_covered(const struct failure *failure)
{
    return failure->api <= API_CUDA || failure->api == API_VULKAN;
}

static const char *example_command(const struct failure *failure)
{
    if (failure->evidence->program == PROGRAM_OLLAMA)
        return "ollama serve";
    if (failure->source == SOURCE_LLAMA)
        return "llama-server -m model.gguf";
    if (failure->source == SOURCE_FFMPEG)
        return "ffmpeg ...";
    if (is_vllm(failure->source))
        return "vllm serve MODEL";
    /* Words that we do not know are unlikely to be those of a Python framework. */
    bool may_be_python = is_framework(failure) || !failure->evidence->guessed;
    return failure->api == API_CUDA && may_be_python ? EXAMPLE_COMMAND : "YOUR_COMMAND";
}

static void fix_by_closing_others(const struct failure *failure)
{
    if (failure->api == API_CUDA)
        advise_finding_others(failure->out);
    else
        diagnosis_fix(failure->out, "Close other programs that use the card, such as a browser.");
}

/* A fix that is an environment variable, with the way to type it. */
static void fix_by_variable(const struct failure *failure, const char *why, const char *setting)
{
    if (has(failure, CLUE_WINDOWS)) {
        diagnosis_fix(failure->out,
                      "%s Type this in the Command Prompt before you start the "
                      "program, or put it at the top of its .bat file:",
                      why);
        diagnosis_command(failure->out, "set %s", setting);
        return;
    }
    diagnosis_fix(failure->out,
                  "%s Type the setting in the terminal, on the same line and in front "
                  "of your usual command:",
                  why);
    diagnosis_command(failure->out, "%s %s", setting, failure->command);
}

static void fix_by_larger_card(const struct failure *failure)
{
    static const char *const why_not[] = {
        [API_OPENGL] = "it does not cover OpenGL",
        [API_OPENCL] = "it does not cover OpenCL",
        [API_DIRECT3D] = "it does not cover Direct3D, on Windows or through Proton",
        [API_INTEL] = "it is for NVIDIA's cards, and this one is Intel's",
        [API_APPLE] = "it is for NVIDIA's cards, and this one is Apple's",
        [API_AMD] = "it is for NVIDIA's cards, and this one is AMD's",
    };

    diagnosis_fix(failure->out, "Use a card with more memory. overspill will not help here: %s.",
                  why_not[failure->api]);
}

static void fix_by_spilling(const struct failure *failure, enum helps helps)
{
    struct diagnosis *out = failure->out;
    /* These go by the size that the card reports, and never ask for more. */
    bool sizes_itself = failure->source == SOURCE_JAX || failure->source == SOURCE_TENSORFLOW ||
                        is_vllm(failure->source) || failure->source == SOURCE_SIZE_CHECK ||
                        (failure->source == SOURCE_LLAMA && failure->api == API_VULKAN);

    if (!may_be_covered(failure)) {
        fix_by_larger_card(failure);
    } else if (has(failure, CLUE_UNDER_OVERSPILL) && failure->source == SOURCE_SIZE_CHECK) {
        out->helps = HELPS_MAYBE;
        diagnosis_fix(out, "Have overspill report its RAM budget to the program as GPU memory:");
        diagnosis_command(out, "overspill --advertise %s", failure->command);
    } else if (has(failure, CLUE_UNDER_OVERSPILL)) {
        out->helps = HELPS_MAYBE;
        diagnosis_fix(out, "This job already ran under overspill. Its lines in the log say which "
                           "limit was reached. To check that spilling works on this computer:");
        diagnosis_command(out, "overspill doctor");
    } else if (has(failure, CLUE_WINDOWS) &&
               (failure->api != API_CUDA || failure->source == SOURCE_SIZE_CHECK)) {
        diagnosis_fix(out, "Use a card with more memory. overspill does not run on Windows; on "
                           "Linux, `overspill --advertise` would make the card look larger.");
    } else if (has(failure, CLUE_WINDOWS)) {
        diagnosis_fix(out,
                      "Let the driver use system RAM: in the NVIDIA Control Panel, under Manage "
                      "3D settings, set \"CUDA - Sysmem Fallback Policy\" to prefer it. "
                      "overspill does the same on Linux, and does not run on Windows.");
    } else {
        out->helps = has(failure, CLUE_WSL) || !out->certain ? HELPS_MAYBE : helps;
        diagnosis_fix(out,
                      "%s overspill keep what does not fit in system RAM%s. The job runs "
                      "unchanged, but more slowly. %sPut it in front of your usual command:",
                      failure->api == API_CUDA ? "Let" : "On Linux with an NVIDIA card, let",
                      has(failure, CLUE_WSL)    ? " (on WSL, check with `overspill doctor` first)"
                      : out->helps == HELPS_YES ? ""
                                                : ", if you have enough of that",
                      sizes_itself ? "--advertise makes the card look larger to the program. "
                                   : "");
        diagnosis_command(out, "overspill %s%s", sizes_itself ? "--advertise " : "",
                          failure->command);
    }
}

/* A log shows neither the command nor its options, so this names all that the program offers. */
static void fix_by_settings(const struct failure *failure)
{
    const struct program *program = &programs[failure->evidence->program];
    char text[SENTENCES] = "";

    for (const struct remedy *remedy = program->remedies; remedy->setting; remedy++)
        if (!remedy->removes)
            text_add(text, sizeof text, " %s %s.", remedy->setting, remedy->effect);
    diagnosis_fix(failure->out, "Make the job smaller with %s, where not set already.%s",
                  program->settings, text);
}

static void fix_by_shrinking(const struct failure *failure)
{
    struct diagnosis *out = failure->out;
    int64_t tokens = failure->evidence->figure[FIGURE_TOKENS];

    if (failure->api == API_CUDA && has(failure, CLUE_OPTIMIZER))
        diagnosis_fix(out, "Memory ran out in the optimizer, whose state takes twice the model's "
                           "size. An 8-bit optimizer, such as AdamW8bit from bitsandbytes, needs "
                           "a quarter of that. A smaller batch helps little here.");
    if (failure->evidence->program == PROGRAM_OLLAMA ||
        (failure->evidence->program && failure->api == API_CUDA)) {
        fix_by_settings(failure);
    } else if (failure->source == SOURCE_LLAMA) {
        diagnosis_fix(out,
                      "Put fewer layers on the card (-ngl), shorten the context (-c), or use a "
                      "smaller quantisation. Lower these numbers until it loads:");
        diagnosis_command(out, "%s -ngl 20 -c 4096", failure->command);
    } else if (is_vllm(failure->source)) {
        diagnosis_fix(out, "Shorten the longest prompt that vLLM makes room for, and give it more "
                           "of the card. Failing that, use a quantised model:");
        diagnosis_command(out, "%s --max-model-len %" PRId64 " --gpu-memory-utilization 0.95",
                          failure->command, tokens > 0 ? tokens : 4096);
    } else if (failure->source == SOURCE_FFMPEG) {
        diagnosis_fix(out,
                      "Run fewer conversions at once, or add `-surfaces 8` after the encoder's "
                      "name so that it keeps fewer frames.");
    } else if (failure->api != API_CUDA && !is_framework(failure)) {
        diagnosis_fix(out, "Lower the program's workload, quality or resolution setting.");
    } else if (failure->api != API_CUDA) {
        diagnosis_fix(out, "Use a smaller model or smaller inputs, or fewer of them at once.");
    } else {
        advise_smaller_job(out, is_framework(failure));
    }
}

static void fix_fragmentation(const struct failure *failure)
{
    char why[SENTENCES];

    if (failure->api != API_CUDA)
        return;
    (void)snprintf(why, sizeof why, "Let PyTorch join up the %s that it holds in unused pieces.",
                   SIZE(failure->card->unallocated));
    if (failure->source != SOURCE_TORCH_OLD && !has(failure, CLUE_WINDOWS)) {
        fix_by_variable(failure, why, "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True");
        return;
    }
    (void)snprintf(why, sizeof why,
                   "Stop PyTorch from cutting up large blocks: %s is lost that way. (The better "
                   "setting, PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True, needs %s.)",
                   SIZE(failure->card->unallocated),
                   failure->source == SOURCE_TORCH_OLD
                       ? "PyTorch 2.1 or newer, and this log is from an older one"
                       : "Linux");
    fix_by_variable(failure, why, "PYTORCH_CUDA_ALLOC_CONF=max_split_size_mb:128");
}

static void fix_cap(const struct failure *failure)
{
    if (failure->source == SOURCE_ONNX) {
        diagnosis_fix(failure->out,
                      "Raise or remove gpu_mem_limit in the options of ONNX Runtime's "
                      "provider. overspill will not help while that limit stands.");
        return;
    }
    if (failure->source == SOURCE_CUPY)
        diagnosis_fix(failure->out, "Raise or remove CuPy's limit. It comes from the variable "
                                    "CUPY_GPU_MEMORY_LIMIT, or from a call that this finds:");
    else
        diagnosis_fix(failure->out,
                      "Raise the memory fraction to 1.0, or remove the line that sets "
                      "it (set_per_process_memory_fraction). overspill will not help "
                      "while a limit stands: the card is never asked. To find it:");
    diagnosis_command(failure->out, "%s %s %s",
                      has(failure, CLUE_WINDOWS) ? "findstr /s /n" : "grep -rnI",
                      failure->source == SOURCE_CUPY ? "set_limit" : "memory_fraction",
                      has(failure, CLUE_WINDOWS) ? "*.py" : ".");
}

static void advise_huge_request(const struct failure *failure)
{
    const struct card *card = failure->card;
    struct diagnosis *out = failure->out;
    bool absurd = card->request == UNKNOWN || card->request >= ABSURD_REQUEST;

    if (card->request == UNKNOWN)
        diagnosis_say(out, "The program asked for more memory in one piece than any computer has.");
    else
        diagnosis_say(out,
                      "The program asked for %s in one piece, and all of %s holds only %s. "
                      "Freeing memory cannot fix that.",
                      SIZE(card->request), failure->gpu, SIZE(card->capacity));
    if (absurd && !has(failure, CLUE_ATTENTION))
        advise_checking_request(out);
    if (failure->api != API_CUDA) {
        fix_by_shrinking(failure);
        fix_by_spilling(failure, HELPS_MAYBE);
        return;
    }
    diagnosis_fix(out,
                  "%s: its memory grows with the square of the input's size, unless an "
                  "efficient version is used. Lower the resolution or sequence length, or "
                  "install xformers or flash-attn and turn it on in the program.",
                  has(failure, CLUE_ATTENTION) ? "The request seems to come from attention"
                                               : "A common source is the model's attention step");
    if (absurd && has(failure, CLUE_ATTENTION))
        advise_checking_request(out);
    if (absurd) {
        diagnosis_fix(out, "Do not count on overspill: it will not help, because a request of this "
                           "size does not fit in a PC's system RAM either.");
        return;
    }
    fix_by_spilling(failure, HELPS_MAYBE);
    advise_checking_request(out);
}

static void advise_refused(const struct failure *failure)
{
    struct diagnosis *out = failure->out;

    diagnosis_say(out,
                  "The card was not full: a request for %s was refused although %s had %s "
                  "free. Some limit that the log does not show was reached.",
                  SIZE(failure->card->request), failure->gpu, SIZE(failure->card->free));
    if (!has(failure, CLUE_WINDOWS | CLUE_WSL))
        fix_cap(failure);
    diagnosis_fix(out, "On Windows and WSL, GPU memory must be matched by system RAM or the page "
                       "file, so a lack of those gives this error. Close other programs and "
                       "enlarge the page file: run this, then choose Advanced > Virtual memory:");
    diagnosis_command(out, "SystemPropertiesPerformance.exe");
    if (has(failure, CLUE_WINDOWS | CLUE_WSL))
        fix_cap(failure);
}

static void advise_other_process(const struct failure *failure)
{
    struct diagnosis *out = failure->out;

    diagnosis_say(out,
                  "Other programs hold %s%s of the %s on %s, which leaves too little for yours.",
                  failure->card->estimated ? "about " : "", SIZE(failure->card->others),
                  SIZE(failure->card->capacity), failure->gpu);
    fix_by_closing_others(failure);
    if (failure->api == API_CUDA && !has(failure, CLUE_WINDOWS | CLUE_UNDER_OVERSPILL)) {
        diagnosis_fix(out, "If the computer has another card, run on the emptiest one:");
        diagnosis_command(out, "overspill --gpu auto %s", failure->command);
    }
}

static void advise_vllm_start(const struct failure *failure)
{
    const struct card *card = failure->card;
    struct diagnosis *out = failure->out;
    /* Rounded down to a twentieth, so that it still fits if a little more is taken meanwhile. */
    int percent = (int)((double)card->free / (double)card->capacity * 20) * 5;

    diagnosis_say(out,
                  "vLLM claims a fixed share of the card when it starts, but other programs "
                  "hold %s of the %s on %s, so that share is not free.",
                  SIZE(card->others), SIZE(card->capacity), failure->gpu);
    if (out->cause == CAUSE_OTHER_PROCESS || percent <= 0 || percent >= 100)
        advise_finding_others(out);
    if (percent > 0 && percent < 100) {
        diagnosis_fix(out, "Have vLLM claim only what is free:");
        diagnosis_command(out, "%s --gpu-memory-utilization 0.%02d", failure->command, percent);
    }
    fix_by_spilling(failure, HELPS_MAYBE);
}

static void say_ran_out(const struct failure *failure)
{
    struct diagnosis *out = failure->out;

    if (!out->certain && out->request != UNKNOWN)
        diagnosis_say(out,
                      "GPU memory probably ran out when the program asked for %s, though the "
                      "log does not prove it.",
                      SIZE(out->request));
    else if (!out->certain)
        diagnosis_say(out, "GPU memory probably ran out: this error usually means that the card "
                           "was full, though the log does not prove it.");
    else if (failure->source == SOURCE_VLLM_CACHE)
        diagnosis_say(out, "GPU memory ran out: once the model is loaded, too little is left for "
                           "vLLM's working memory (the KV cache).");
    else if (out->request != UNKNOWN)
        diagnosis_say(out,
                      "Memory on %s ran out when the program asked for another %s. The log has "
                      "too few figures to show what filled it.",
                      failure->gpu, SIZE(out->request));
    else
        diagnosis_say(out,
                      "Memory on %s ran out. The log has too few figures to show what filled "
                      "it.",
                      failure->gpu);
}

static void advise_gpu_oom(const struct failure *failure)
{
    struct diagnosis *out = failure->out;
    enum source source = failure->source;
    bool absurd = out->request >= ABSURD_REQUEST;
    /* These have a setting of their own that costs less speed than spilling does. */
    bool shrink_first = absurd || source == SOURCE_LLAMA || source == SOURCE_FFMPEG ||
                        is_vllm(source) ||
                        (failure->api != API_CUDA && !has(failure, CLUE_UNDER_OVERSPILL));

    say_ran_out(failure);
    if (source == SOURCE_NVENC_SESSION) {
        diagnosis_fix(out, "Run fewer video encodes at once. GeForce drivers allow only a few, and "
                           "report one too many as \"out of memory\". overspill will not help "
                           "with that limit.");
        advise_finding_others(out);
        return;
    }
    if (absurd && source != SOURCE_LLAMA && !is_vllm(source))
        advise_checking_request(out);
    if (shrink_first)
        fix_by_shrinking(failure);
    if (absurd && may_be_covered(failure))
        diagnosis_fix(out,
                      "Do not count on overspill: it will not help unless the computer has "
                      "nearly %s of system RAM to spare.",
                      SIZE(out->request));
    else
        fix_by_spilling(failure, HELPS_MAYBE);
    if (!shrink_first)
        fix_by_shrinking(failure);
    if (source == SOURCE_TENSORFLOW && failure->api == API_CUDA)
        fix_by_variable(failure, "Stop TensorFlow from taking the whole card when it starts.",
                        "TF_FORCE_GPU_ALLOW_GROWTH=true");
    if (source == SOURCE_JAX)
        fix_by_variable(failure, "Let JAX use more than its usual 75% of the card.",
                        "XLA_PYTHON_CLIENT_MEM_FRACTION=0.95");
    fix_by_closing_others(failure);
}

static void advise_size_check(const struct failure *failure)
{
    const struct card *card = failure->card;
    char needs[64] = "";

    if (card->request > 0)
        text_add(needs, sizeof needs, " It needs %s.", SIZE(card->request));
    diagnosis_say(failure->out,
                  "%s program looked at the GPU's memory, found too little, and gave up "
                  "without asking for it.%s",
                  failure->out->certain ? "The" : "It seems that the", needs);
    fix_by_spilling(failure, HELPS_MAYBE);
    fix_by_shrinking(failure);
    if (card->capacity == UNKNOWN)
        fix_by_closing_others(failure);
}

static void advise_too_big(const struct failure *failure)
{
    const struct card *card = failure->card;
    struct diagnosis *out = failure->out;

    diagnosis_say(out, "The job needs more memory than %s has: it ran out of room on a card of %s.",
                  failure->gpu, SIZE(card->capacity));
    diagnosis_note(out,
                   "The %s in the error is only the request that came last, not the amount "
                   "that is missing. The job may need far more: a log shows only the least "
                   "that it needs.",
                   SIZE(card->request));
    if (failure->api != API_CUDA)
        fix_by_shrinking(failure);
    fix_by_spilling(failure, HELPS_YES);
    if (failure->api == API_CUDA)
        fix_by_shrinking(failure);
}

static void advise_cause(const struct failure *failure)
{
    const struct card *card = failure->card;
    struct diagnosis *out = failure->out;

    switch (out->cause) {
    case CAUSE_HUGE_REQUEST:
        advise_huge_request(failure);
        break;
    case CAUSE_CAPPED:
        diagnosis_say(out,
                      "The program stopped at a limit%s%s that it was given, not because %s "
                      "was full.",
                      card->limit == UNKNOWN ? "" : " of ",
                      card->limit == UNKNOWN ? "" : SIZE(card->limit), failure->gpu);
        fix_cap(failure);
        fix_by_shrinking(failure);
        break;
    case CAUSE_REFUSED_WITH_FREE:
        advise_refused(failure);
        break;
    case CAUSE_OTHER_PROCESS:
        advise_other_process(failure);
        fix_by_spilling(failure, HELPS_YES);
        break;
    case CAUSE_FRAGMENTATION:
        diagnosis_say(out,
                      "There was enough unused memory on %s, but in pieces: PyTorch holds %s "
                      "that it is not using, and no one piece fits the %s that was needed.",
                      failure->gpu, SIZE(card->unallocated), SIZE(card->request));
        fix_fragmentation(failure);
        fix_by_spilling(failure, HELPS_YES);
        fix_by_shrinking(failure);
        break;
    case CAUSE_TOO_BIG:
        advise_too_big(failure);
        break;
    default:
        advise_gpu_oom(failure);
    }
}

/* A cause that missed its threshold, or came second, may still be worth fixing. */
static void advise_second_causes(const struct failure *failure)
{
    const struct card *card = failure->card;
    enum cause cause = failure->out->cause;
    int64_t missing = card->request - (card->free > 0 ? card->free : 0);

    if (cause != CAUSE_TOO_BIG && cause != CAUSE_OTHER_PROCESS && cause != CAUSE_FRAGMENTATION)
        return;
    if (cause != CAUSE_FRAGMENTATION && card->unallocated >= WORTH_MENTIONING &&
        card->unallocated >= missing)
        fix_fragmentation(failure);
    if (cause != CAUSE_OTHER_PROCESS && card->others >= WORTH_MENTIONING) {
        diagnosis_note(failure->out, "Other programs hold %s%s of this card too.",
                       card->estimated ? "about " : "", SIZE(card->others));
        fix_by_closing_others(failure);
    }
}

static void add_shares(const struct card *card, struct diagnosis *out)
{
    if (card->capacity == UNKNOWN)
        return;
    diagnosis_share(out, "allocated_bytes", "Your job's data", card->allocated);
    diagnosis_share(out, "cached_bytes", "Held by your job, but unused", card->unallocated);
    if (card->others != UNKNOWN) {
        int64_t rest = card->capacity - card->free - card->others - card->reserved;
        if (card->reserved != UNKNOWN)
            diagnosis_share(out, "overhead_bytes",
                            card->estimated ? "Driver and libraries (estimate)"
                                            : "Driver and libraries",
                            rest > 0 ? rest : 0);
        diagnosis_share(out, "other_processes_bytes",
                        card->estimated ? "Other programs (estimate)" : "Other programs",
                        card->others);
    }
    diagnosis_share(out, "free_bytes", "Free", card->free);
}

void advise_gpu(const struct evidence *evidence, const struct card *card, struct diagnosis *out)
{
    struct failure failure = {.evidence = evidence,
                              .card = card,
                              .source = evidence->source,
                              .gpu = "the GPU",
                              .out = out};

    failure.api = api_of(&failure);
    failure.command = example_command(&failure);
    if (out->gpu != UNKNOWN)
        (void)snprintf(failure.gpu, sizeof failure.gpu, "GPU %" PRId64, out->gpu);
    if (evidence->source == SOURCE_SIZE_CHECK) {
        advise_size_check(&failure);
        return;
    }
    add_shares(card, out);
    if (evidence->source == SOURCE_VLLM_START && card->others != UNKNOWN) {
        advise_vllm_start(&failure);
        return;
    }
    advise_cause(&failure);
    advise_second_causes(&failure);
}
