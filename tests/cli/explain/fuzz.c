/* A libFuzzer target for `overspill explain`. test_fuzz.py runs it too, through replay.c. */
#include <stdlib.h>
#include <string.h>

#include "cli/explain/advice.h"
#include "cli/explain/print.h"
#include "cli/explain/scan.h"

static void require(bool holds, const char *what)
{
    if (holds)
        return;
    (void)fprintf(stderr, "broken: %s\n", what);
    abort();
}

static char *diagnose(const uint8_t *log, size_t length, size_t piece)
{
    static struct scanner *scanner;
    struct diagnosis diagnosis;
    char *text;
    size_t text_length;
    FILE *out = open_memstream(&text, &text_length);

    scanner = scanner ? scanner : scanner_open();
    for (size_t done = 0; done < length; done += piece)
        scanner_feed(scanner, log + done, length - done < piece ? length - done : piece);
    struct evidence evidence = scanner_finish(scanner);
    advise(&evidence, &diagnosis);
    require(*diagnosis.summary && diagnosis.fix_count > 0, "every log gets a cause and a fix");
    for (int i = 0; i < diagnosis.share_count; i++)
        require(diagnosis.shares[i].bytes >= 0, "no share is negative");
    diagnosis_print(out, &diagnosis);
    diagnosis_print_json(out, &diagnosis);
    (void)fclose(out);
    require(!strstr(text, "16 EiB"), "an unknown figure is never printed as a size");
    return text;
}

int LLVMFuzzerTestOneInput(const uint8_t *log, size_t length)
{
    char *whole = diagnose(log, length, length),
         *in_pieces = diagnose(log, length, length % 997 + 1);

    require(strcmp(whole, in_pieces) == 0, "how the log arrives changes nothing");
    free(whole);
    free(in_pieces);
    return 0;
}
