#include "cli/report/verdict.h"

#include <stdarg.h>
#include <string.h>

#include "base/size.h"
#include "base/system.h"
#include "base/text.h"
#include "job/output/messages.h"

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

static bool is_capped(const struct card_history *card)
{
    return card->vram_limit && card->vram_limit < card->capacity;
}

/* "1.1 GiB": more digits would claim more than "about" allows. */
static struct size_text roughly(uint64_t bytes)
{
    uint64_t unit = bytes >= GIB ? GIB : MIB;
    struct size_text out;

    (void)snprintf(out.text, sizeof out.text, "%.*f %s", unit == GIB && bytes < 100 * GIB,
                   (double)larger(bytes, MIB) / (double)unit, unit == GIB ? "GiB" : "MiB");
    return out;
}

static void set_headline(struct verdict *verdict, const struct history *history,
                         const struct card_history *card, uint64_t need)
{
    char *text = verdict->headline, own[64] = "";
    size_t room = sizeof verdict->headline;
    /* The card held as much as it could, so the rest of the peak is what it lacks. */
    uint64_t over = excess(need, card->figures[FIELD_PEAK_VRAM]);
    uint64_t spilled = card->figures[FIELD_PEAK_SPILLED];
    bool complete = succeeded(history), refused = !complete && history->refusals;

    if (is_capped(card))
        text_add(own, sizeof own, "its --vram limit of %s", SIZE(card->vram_limit));
    else if (card->capacity)
        text_add(own, sizeof own, "your %s card", SIZE(card->capacity));
    else
        text_add(own, sizeof own, "your card");

    if (refused && !spilled)
        text_add(text, room, "This job ran out of memory on %s", own);
    else if (!spilled)
        text_add(text, room, "This job fit on its %s%s", history->card_count > 1 ? "cards" : "card",
                 complete ? "" : ", as far as it was recorded");
    else if (!is_capped(card) && need + DRIVER_BYTES <= card->capacity && !refused)
        text_add(text, room, "This job spilled %s, though %s is large enough%s",
                 roughly(spilled).text, own, complete ? "" : " so far");
    else
        text_add(text, room, "This job %s %s over %s",
                 refused    ? "ran out of memory, at least"
                 : complete ? "is about"
                            : "is at least",
                 roughly(over ? over : spilled).text, own);
}

/* A run that did not finish had not reached its peak, so no card can be promised to hold it. */
static void add_card_needed(struct verdict *verdict, const struct history *history, int gb)
{
    const char *each = history->card_count > 1 ? " for each GPU" : "";

    if (!gb)
        add(verdict, "No card of up to %d GB would hold it. ", card_gb[COUNT(card_gb) - 1]);
    else if (succeeded(history))
        add(verdict, "%s %d GB card%s would hold this job. ", article(gb)[1] ? "An" : "A", gb,
            each);
    else
        add(verdict,
            "The run is not complete, so the card that would hold it is not known: at least %s %d "
            "GB card%s, and perhaps a much larger one. ",
            article(gb), gb, each);
}

struct verdict verdict_of(const struct history *history)
{
    const struct card_history *card = &history->cards[0];
    struct verdict verdict = {"", ""};

    for (int i = 1; i < history->card_count; i++)
        if (need_of(history, &history->cards[i]) > need_of(history, card))
            card = &history->cards[i];
    uint64_t need = need_of(history, card), spilled = history->job[FIELD_PEAK_SPILLED];
    int gb = card_for(need);

    if (need == 0) {
        text_add(verdict.headline, sizeof verdict.headline, "This job used no GPU memory");
        add(&verdict, "No CUDA allocation was recorded. If you expected some, run `overspill "
                      "doctor`.");
        return verdict;
    }
    set_headline(&verdict, history, card, need);
    if (history->cost.state != COST_UNKNOWN)
        add(&verdict, "Spilling costs %s. ", cost_text(history->cost).text);
    /* The owner of a card that held the job has no use for a larger one. */
    if (spilled || card->refused ||
        (succeeded(history) && gb && gb * GIB / 100 * 97 <= card->capacity))
        add_card_needed(&verdict, history, gb);
    add(&verdict, "At its peak it held %s", SIZE(card->figures[FIELD_PEAK_TOTAL]));
    if (history->card_count > 1)
        add(&verdict, " for GPU %d, the fullest", card->ordinal);
    add(&verdict, ", and the driver needs about %s more.", SIZE(DRIVER_BYTES));
    if (spilled)
        add(&verdict, " Up to %s was kept in system RAM.", SIZE(spilled));
    if (card->figures[FIELD_PEAK_SPILLED] && !is_capped(card) &&
        need + DRIVER_BYTES <= card->capacity)
        add(&verdict, " Other programs probably held part of the card.");
    if (!succeeded(history) && card->refused)
        add(&verdict, " A request for %s was refused.", SIZE(card->refused_bytes));
    return verdict;
}
