#include "cli/explain/print.h"

#include <jansson.h>
#include <math.h>
#include <string.h>

#include "base/size.h"

enum { COLUMNS = 79, BAR = 30, LABEL = 32 };

/* Prints `text` after `lead`, wrapped and lined up under its own first word. */
static void print_wrapped(FILE *out, const char *lead, const char *text)
{
    int indent = (int)strlen(lead), room = COLUMNS - indent;

    for (; *text; lead = "") {
        int length = (int)strlen(text);
        if (length > room) {
            const char *space = memrchr(text, ' ', room + 1);
            length = space ? (int)(space - text) : (int)strcspn(text, " ");
        }
        (void)fprintf(out, "%-*s%.*s\n", indent, lead, length, text);
        text += length + (text[length] == ' ');
    }
}

static void print_bar(FILE *out, const char *label, int64_t bytes, int64_t whole, char ink)
{
    double cells = (double)bytes / (double)whole * BAR;
    char bar[BAR + 1] = {0};

    memset(bar, '.', BAR);
    memset(bar, ink, (size_t)fmin(round(cells), BAR));
    (void)fprintf(out, "  %-*s %10s  %s%s\n", LABEL, label, size_text(bytes).text, bar,
                  cells > BAR ? ">" : "");
}

static void print_shares(FILE *out, const struct diagnosis *diagnosis)
{
    int64_t whole = 0;

    for (int i = 0; i < diagnosis->share_count; i++)
        whole += diagnosis->shares[i].bytes;
    if (whole == 0 || diagnosis->capacity <= 0)
        return;
    (void)fprintf(out, "\nWhere the memory went (the card holds %s):\n",
                  size_text(diagnosis->capacity).text);
    whole = whole > diagnosis->capacity ? whole : diagnosis->capacity;
    for (int i = 0; i < diagnosis->share_count; i++)
        print_bar(out, diagnosis->shares[i].label, diagnosis->shares[i].bytes, whole, '#');
    if (diagnosis->request > 0)
        print_bar(out, "The request that failed", diagnosis->request, whole, '!');
}

void diagnosis_print(FILE *out, const struct diagnosis *diagnosis)
{
    print_wrapped(out, "", diagnosis->summary);
    print_shares(out, diagnosis);
    for (int i = 0; i < diagnosis->note_count; i++) {
        (void)fputc('\n', out);
        print_wrapped(out, "", diagnosis->notes[i]);
    }
    (void)fputs(diagnosis->fix_count > 1 ? "\nWhat to do, best first:\n" : "\nWhat to do:\n", out);
    for (int i = 0; i < diagnosis->fix_count; i++) {
        const char number[] = {' ', (char)('1' + i), '.', ' ', '\0'};
        print_wrapped(out, number, diagnosis->fixes[i].text);
        if (*diagnosis->fixes[i].command)
            (void)fprintf(out, "        %s\n", diagnosis->fixes[i].command);
    }
}

static json_t *json_figure(int64_t value)
{
    return value == UNKNOWN ? json_null() : json_integer(value);
}

void diagnosis_print_json(FILE *out, const struct diagnosis *diagnosis)
{
    static const char *const helps[] = {
        [HELPS_NO] = "no", [HELPS_MAYBE] = "maybe", [HELPS_YES] = "yes"};
    json_t *memory = json_object(), *notes = json_array(), *advice = json_array();

    for (int i = 0; i < diagnosis->share_count; i++)
        json_object_set_new(memory, diagnosis->shares[i].key,
                            json_integer(diagnosis->shares[i].bytes));
    for (int i = 0; i < diagnosis->note_count; i++)
        json_array_append_new(notes, json_string(diagnosis->notes[i]));
    for (int i = 0; i < diagnosis->fix_count; i++) {
        const struct fix *fix = &diagnosis->fixes[i];
        json_array_append_new(advice,
                              json_pack("s++", fix->text, *fix->command ? "\n" : "", fix->command));
    }
    json_t *all = json_pack("{ss sb so so so ss ss so so so}", "cause",
                            cause_name(diagnosis->cause), "certain", diagnosis->certain,
                            "requested_bytes", json_figure(diagnosis->request), "capacity_bytes",
                            json_figure(diagnosis->capacity), "gpu", json_figure(diagnosis->gpu),
                            "overspill_helps", helps[diagnosis->helps], "summary",
                            diagnosis->summary, "memory", memory, "notes", notes, "advice", advice);
    (void)json_dumpf(all, out, JSON_INDENT(2));
    (void)fputc('\n', out);
    json_decref(all);
}
