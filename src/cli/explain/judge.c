#include "cli/explain/judge.h"

#include "base/size.h"

/* What a process holds beyond its framework's figures: the context, libraries and workspaces. */
#define USUAL_OVERHEAD ((int64_t)GIB)
/* PyTorch may ask the driver for this much more than the request that it reports. */
#define ROUNDING ((int64_t)(20 * MIB))
/* The driver never hands out the last of what it calls free. */
#define UNUSABLE ((int64_t)(32 * MIB))

static int64_t at_least_zero(int64_t value)
{
    return value > 0 ? value : 0;
}

static int64_t own_use(const struct evidence *evidence, const struct card *card)
{
    int64_t stated = evidence->figure[FIGURE_PROCESS];

    /* In a container a process does not know its own id, so it lists itself as another. */
    if (stated == UNKNOWN && evidence->listed_processes == 1)
        stated = evidence->figure[FIGURE_LISTED];
    /* Containers print 0, and WSL prints 17179869184 GiB. */
    return stated < card->reserved || stated > card->capacity ? UNKNOWN : stated;
}

struct card judge_card(const struct evidence *evidence)
{
    const int64_t *figure = evidence->figure;
    struct card card = {
        .request = figure[FIGURE_REQUEST],
        .capacity = figure[FIGURE_CAPACITY] ? figure[FIGURE_CAPACITY] : UNKNOWN,
        .free = figure[FIGURE_FREE],
        .allocated = figure[FIGURE_ALLOCATED],
        .unallocated = figure[FIGURE_UNALLOCATED],
        .reserved = figure[FIGURE_RESERVED],
        .limit = figure[FIGURE_LIMIT],
        .others = UNKNOWN,
    };

    if (card.allocated != UNKNOWN && card.reserved == UNKNOWN)
        card.reserved = card.allocated + at_least_zero(card.unallocated);
    else if (card.allocated != UNKNOWN)
        card.unallocated = at_least_zero(card.reserved - card.allocated);
    if (card.capacity != UNKNOWN && card.limit >= card.capacity)
        card.limit = UNKNOWN;

    /* vLLM looks at the card before it loads anything. */
    card.process = evidence->source == SOURCE_VLLM_START ? 0 : own_use(evidence, &card);
    if (card.process == UNKNOWN && card.reserved != UNKNOWN) {
        card.process = card.reserved + USUAL_OVERHEAD;
        card.estimated = true;
    }
    if (card.capacity != UNKNOWN && card.free != UNKNOWN && card.process != UNKNOWN)
        card.others = at_least_zero(card.capacity - card.free - card.process);
    return card;
}

static enum cause judge_gpu(const struct evidence *evidence, const struct card *card)
{
    if (evidence->clues & CLUE_BEYOND_ANY_CARD)
        return CAUSE_HUGE_REQUEST;
    if (evidence->clues & CLUE_OWN_LIMIT)
        return CAUSE_CAPPED;
    if (card->request == UNKNOWN)
        return CAUSE_GPU_OOM;
    if (card->capacity != UNKNOWN && card->request > card->capacity)
        return CAUSE_HUGE_REQUEST;
    if (card->limit != UNKNOWN &&
        at_least_zero(card->reserved) + card->request + ROUNDING > card->limit)
        return CAUSE_CAPPED;
    if (card->capacity == UNKNOWN)
        return CAUSE_GPU_OOM;
    if (card->free >= card->request + UNUSABLE)
        return CAUSE_REFUSED_WITH_FREE;
    /* vLLM's request is a share of the whole card, so it would fit without the others. */
    if (card->others * 4 >= card->capacity &&
        (card->others >= card->request || evidence->source == SOURCE_VLLM_START))
        return CAUSE_OTHER_PROCESS;
    if (card->unallocated >= card->request && card->unallocated >= card->capacity / 10)
        return CAUSE_FRAGMENTATION;
    return card->process == UNKNOWN ? CAUSE_GPU_OOM : CAUSE_TOO_BIG;
}

enum cause judge_cause(const struct evidence *evidence, const struct card *card)
{
    switch (evidence->event) {
    case EVENT_NONE:
    case EVENT_WARNING:
    case EVENT_OTHER_ERROR:
    case EVENT_KERNEL_CRASH:
        return CAUSE_NOT_OOM;
    case EVENT_KILLED:
    case EVENT_ENOMEM:
    case EVENT_PINNED:
    case EVENT_HOST:
        return CAUSE_HOST_OOM;
    default:
        return judge_gpu(evidence, card);
    }
}
