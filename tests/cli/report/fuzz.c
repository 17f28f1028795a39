/* A libFuzzer target for `overspill report`. test_report.py runs it too, through replay.c. */
#include <stdlib.h>
#include <string.h>

#include "cli/report/page.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t length)
{
    struct history *history = calloc(1, sizeof *history);
    FILE *in = fmemopen((void *)data, length, "r");

    if (!history_read(in, history)) {
        char *page;
        size_t page_length;
        FILE *out = open_memstream(&page, &page_length);

        page_write(out, history);
        (void)fclose(out);
        if (strstr(page, "<script") || strchr(page, '\x1b') || strstr(page, "nan%\"") ||
            page_length > 4 << 20)
            abort();
        free(page);
    }
    (void)fclose(in);
    free(history);
    return 0;
}
