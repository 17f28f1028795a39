/* findings.h: what doctor found. */
#ifndef OVERSPILL_FINDINGS_H
#define OVERSPILL_FINDINGS_H

#include "cli/doctor/trials.h"
#include "cli/doctor/vulkan.h"
#include "job/machine/machine.h"
#include "job/machine/nvml.h"

enum problem {
    PROBLEM_NONE,
    PROBLEM_NO_DRIVER,
    PROBLEM_BROKEN_DRIVER,
    PROBLEM_NO_CARD,
    PROBLEM_CARD_FULL,
    PROBLEM_NO_RAM,
    PROBLEM_TEST_FAILED,
    PROBLEMS
};

struct card_findings {
    char label[40];            /* "card 1 (cuda:0)" */
    const struct gpu *gpu;     /* NULL if NVML does not list it */
    const struct trial *trial; /* NULL if CUDA does not see it */
    int ordinal;
    enum problem problem;
};

struct findings {
    enum problem problem;
    char message[2048];
    struct gpu_list *list;
    struct trial trials[LEDGER_CARDS];
    int trial_count;
    struct card_findings cards[LEDGER_CARDS + GPU_MAX];
    int card_count;
    enum policy policy; /* the lowest among the cards that passed */
    struct ram_pool machine;
    uint64_t cgroup_limit; /* or NO_LIMIT */
    uint64_t ram_budget, ram_spare;
    uint64_t ram_contiguous; /* free in whole 2 MiB blocks, or UINT64_MAX */
    struct vulkan_finding vulkan;
    bool in_container, in_wsl;
    char warnings[64][1200];
    int warning_count;
};

/* Fills in all the rest but `vulkan` from `trials`. */
void findings_judge(struct findings *findings, const struct options *options);

#endif
