#include "cli/report/verdict.h"

#include <stdarg.h>
#include <string.h>

#include "base/size.h"
#include "base/system.h"

#define SIZE(bytes) (size_text(bytes).text)
/* The context and the libraries' code, which the recording does not count. */
#define DRIVER_BYTES (512 * MIB)

/* Sizes that cards are sold in. */
static const int card_gb[] = {2, 4, 6, 8, 12, 16, 24, 32, 48, 80, 96};

/* The smallest card that holds this much, or 0. An "8 GB" card offers about 7.8 GiB. */
static int card_for(uint64_t bytes)
{
    for (size_t i = 0; i < COUNT(card_gb); i++)
        if (bytes + DRIVER_BYTES <= card_gb[i] * GIB / 100 * 97)
            return card_gb[i];
    return 0;
}

static const char *article(int gb)
{
    return gb == 8 || gb == 80 ? "an" : "a";
}

__attribute__((format(printf, 2, 3))) static void add(struct verdict *verdict, const char *format,
                                                      ...)
{
    size_t length = strlen(verdict->reason);
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(verdict->reason + length, sizeof verdict->reason - length, format, arguments);
    va_end(arguments);
}

static bool succeeded(const struct history *history)
{
    return history->ended && (history->status_known ? !history->exit_status : !history->refusals);
}

/* A job that died of a refusal needed the refused request too. */
static uint64_t need_of(const struct history *history, const struct card_history *card)
{
    uint64_t peak = card->figures[FIELD_PEAK_TOTAL];

    return !succeeded(history) && card->refused_bytes > peak ? card->refused_bytes : peak;
}

static void set_headline(struct verdict *verdict, const struct history *history, int gb)
{
    char *text = verdict->headline;
    size_t room = sizeof verdict->headline;
    bool several = history->card_count > 1;

    if (!gb)
        (void)snprintf(text, room, "No card of up to %d GB would hold this job",
                       card_gb[COUNT(card_gb) - 1]);
    else if (!succeeded(history) && history->refusals)
        (void)snprintf(text, room, "This job ran out of memory, and needs at least %s %d GB card",
                       article(gb), gb);
    else if (!history->job[FIELD_PEAK_SPILLED])
        (void)snprintf(text, room, "This job fit on its %s%s", several ? "cards" : "card",
                       succeeded(history) ? "" : ", as far as it was recorded");
    else
        (void)snprintf(text, room, "%s %d GB card%s would hold this job%s",
                       article(gb)[1] ? "An" : "A", gb, several ? " for each GPU" : "",
                       succeeded(history) ? "" : ", as far as it was recorded");
}

static void add_spill(struct verdict *verdict, const struct card_history *card, uint64_t need)
{
    if (card->vram_limit && card->vram_limit < card->capacity)
        add(verdict, " It was held to %s of the card by --vram.", SIZE(card->vram_limit));
    else if (need + DRIVER_BYTES <= card->capacity && card->figures[FIELD_PEAK_SPILLED])
        add(verdict, " This card is large enough, so other programs probably held part of it.");
}

struct verdict verdict_of(const struct history *history)
{
    const struct card_history *card = &history->cards[0];
    struct verdict verdict = {"This job used no GPU memory", ""};

    for (int i = 1; i < history->card_count; i++)
        if (need_of(history, &history->cards[i]) > need_of(history, card))
            card = &history->cards[i];
    uint64_t need = need_of(history, card), spilled = history->job[FIELD_PEAK_SPILLED];
    int gb = card_for(need);

    if (need == 0) {
        add(&verdict, "No CUDA allocation was recorded. If you expected some, run `overspill "
                      "doctor`.");
        return verdict;
    }
    set_headline(&verdict, history, gb);
    add(&verdict, "At its peak it held %s", SIZE(card->figures[FIELD_PEAK_TOTAL]));
    if (history->card_count > 1)
        add(&verdict, " for GPU %d, the fullest", card->ordinal);
    add(&verdict, ", and the driver needs about %s more.", SIZE(DRIVER_BYTES));
    if (spilled) {
        add(&verdict, " Up to %s did not fit and was kept in system RAM.", SIZE(spilled));
        add_spill(&verdict, card, need);
    } else if (gb && succeeded(history)) {
        add(&verdict, " Nothing went to system RAM.");
        if (gb * GIB / 100 * 97 <= card->capacity)
            add(&verdict, " %s %d GB card would hold this job.", article(gb)[1] ? "An" : "A", gb);
    }
    if (!succeeded(history) && card->refused)
        add(&verdict, " A request for %s was refused.", SIZE(card->refused_bytes));
    if (!succeeded(history))
        add(&verdict, " The recording does not show a complete run, which may need more.");
    return verdict;
}
