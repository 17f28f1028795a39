#include "cli/explain/advice.h"

#include "base/size.h"
#include "cli/explain/advice_gpu.h"

static void advise_no_error_found(const struct evidence *evidence, struct diagnosis *out)
{
    out->certain = false;
    diagnosis_say(out, evidence->clues & CLUE_HAS_TEXT
                           ? "This log shows no out-of-memory error that overspill knows."
                           : "This log is empty.");
    diagnosis_fix(
        out, "If the program did fail, the error may be missing from the log: programs "
             "print errors on a separate stream. Put your own command in place of `" EXAMPLE_COMMAND
             "` to read both:");
    diagnosis_command(out, EXAMPLE_COMMAND " 2>&1 | overspill explain");
}

static void advise_not_oom(const struct evidence *evidence, struct diagnosis *out)
{
    if (evidence->event == EVENT_WARNING) {
        diagnosis_say(out, "Nothing failed for lack of memory. The message about memory is only a "
                           "warning: the program goes on another way, perhaps more slowly.");
        diagnosis_fix(out, "If the job finished, nothing: it does not need overspill. If it "
                           "stopped, the reason is in its last error, not in this warning.");
    } else if (evidence->event == EVENT_KERNEL_CRASH) {
        diagnosis_say(out, "Memory did not run out: code on the GPU crashed. Any error after that, "
                           "even one that speaks of memory, is only a result of the crash.");
        diagnosis_fix(out, "Look for an index that is out of range, such as a class label or token "
                           "id that is too large for the model. overspill will not help. This "
                           "makes the error point at the right line (use your own command):");
        diagnosis_command(out, "CUDA_LAUNCH_BLOCKING=1 " EXAMPLE_COMMAND);
    } else if (evidence->source == SOURCE_KERNEL_RESOURCES) {
        diagnosis_say(out, "The card's memory did not run out. One piece of GPU code needs more of "
                           "the chip's small working space (its \"shared memory\" or registers) "
                           "than this model of GPU has.");
        diagnosis_fix(out, "Update the library that failed, or lower its block size or num_stages. "
                           "Neither overspill nor a smaller batch will help.");
    } else if (evidence->source == SOURCE_CUDA_START) {
        out->certain = false;
        diagnosis_say(out, "CUDA could not start at all. The error says \"out of memory\", but the "
                           "program had not yet asked the card for any.");
        diagnosis_fix(out, "Show it one card only, which often cures this on WSL, and remove any "
                           "limit on addresses (ulimit -v). overspill will not help:");
        diagnosis_command(out, "CUDA_VISIBLE_DEVICES=0 " EXAMPLE_COMMAND);
    } else {
        out->certain = false;
        diagnosis_say(out, "NVIDIA's cuDNN library failed, and the log does not say that memory "
                           "ran out. A full card can cause this, but so can mismatched versions.");
        diagnosis_fix(out, "Watch the card while the job starts. If it fills up, try a smaller "
                           "batch or overspill; if not, reinstall the framework:");
        diagnosis_command(out, "nvidia-smi --query-gpu=memory.used,memory.total --format=csv -l 1");
    }
}

static void advise_shared_folder(struct diagnosis *out)
{
    diagnosis_say(out, "The part of system RAM that data-loading workers share (/dev/shm) is full. "
                       "Docker allows only 64 MB of it. The GPU's memory did not run out.");
    diagnosis_fix(out, "In Docker, add this option to your command. overspill will not help:");
    diagnosis_command(out, "docker run --shm-size=8g ...");
    diagnosis_fix(out, "Or load data without workers: set num_workers=0.");
}

static void say_host_cause(const struct evidence *evidence, struct diagnosis *out)
{
    if (evidence->event == EVENT_KILLED) {
        out->certain = false;
        diagnosis_say(out, "The job was killed from outside (signal 9, shown as exit code -9 or "
                           "137). Linux does that when system RAM runs out, which is the likely "
                           "cause, but the log does not prove it.");
        diagnosis_fix(out,
                      "Confirm it: a kill only suggests a lack of RAM, since a person or a "
                      "scheduler can kill a job too. If RAM ran out, this names your program:");
        diagnosis_command(out, "sudo dmesg -T | grep -i 'killed process'");
    } else if (evidence->event == EVENT_PINNED) {
        diagnosis_say(
            out,
            "System RAM %sran out, although the error names CUDA: the program could "
            "not lock enough RAM for its transfers to the card.%s",
            out->certain ? "" : "probably ",
            out->certain ? "" : " The log does not prove it, as a full card gives the same error.");
        diagnosis_fix(out, "Turn off the program's pinned memory. In PyTorch that is "
                           "pin_memory=False and non_blocking=False.");
    } else if (!out->certain) {
        diagnosis_say(out, "System RAM probably ran out, not the GPU's memory, though the log does "
                           "not prove it.");
    } else if (out->request != UNKNOWN) {
        diagnosis_say(out,
                      "System RAM ran out, not the GPU's memory: the program could not get "
                      "another %s of it.",
                      size_text(out->request).text);
    } else {
        diagnosis_say(out, "System RAM ran out, not the GPU's memory.");
    }
}

static void advise_host(const struct evidence *evidence, struct diagnosis *out)
{
    if (evidence->source == SOURCE_SHM) {
        advise_shared_folder(out);
        return;
    }
    say_host_cause(evidence, out);
    if (evidence->source == SOURCE_JAX)
        diagnosis_note(out, "JAX words it this way when it computes on the CPU. If you meant it to "
                            "use the GPU, check what jax.devices() returns.");
    if (evidence->clues & CLUE_GPU_FAILED_TOO)
        diagnosis_note(out, "The log also shows the GPU running out of memory. To learn about "
                            "that, give `overspill explain` those lines alone.");
    if (out->request >= ABSURD_REQUEST)
        advise_checking_request(out);
    if (evidence->source == SOURCE_CGROUP)
        diagnosis_fix(out, "Raise the memory limit of the container or job: --memory in Docker, "
                           "--mem in Slurm, resources.limits.memory in Kubernetes.");
    diagnosis_fix(out, "Use less RAM: close other programs, use fewer data-loading workers, and "
                       "load one model at a time. overspill will not help: it moves data into "
                       "system RAM, so it would make this worse.");
    if (evidence->clues & CLUE_WINDOWS) {
        diagnosis_fix(out, "Enlarge the page file, which Windows uses when RAM is full. Run this, "
                           "then choose Advanced > Virtual memory:");
        diagnosis_command(out, "SystemPropertiesPerformance");
    } else if (evidence->clues & CLUE_WSL) {
        diagnosis_fix(out, "Give WSL more RAM and swap: raise memory= and swap= under [wsl2] in "
                           ".wslconfig, in your Windows user folder. Then restart it:");
        diagnosis_command(out, "wsl.exe --shutdown");
    } else {
        diagnosis_fix(out, "Add RAM, or add swap: disk space that stands in for RAM, slowly. This "
                           "adds 16 GB until the next restart:");
        diagnosis_command(out, "sudo sh -c 'f=$(mktemp /swap.XXXX) && fallocate -l 16G $f && "
                               "mkswap $f && swapon $f'");
    }
}

void advise(const struct evidence *evidence, struct diagnosis *out)
{
    struct card card = judge_card(evidence);

    *out = (struct diagnosis){
        .cause = judge_cause(evidence, &card),
        .certain = !evidence->guessed,
        .request = card.request,
        .capacity = card.capacity,
        .gpu = evidence->figure[FIGURE_GPU],
    };
    if (evidence->event == EVENT_NONE)
        advise_no_error_found(evidence, out);
    else if (out->cause == CAUSE_NOT_OOM)
        advise_not_oom(evidence, out);
    else if (out->cause == CAUSE_HOST_OOM)
        advise_host(evidence, out);
    else
        advise_gpu(evidence, &card, out);
}
