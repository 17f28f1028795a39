#include "puppet.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void obey(char *line)
{
    char *rest = line, *word = strsep(&rest, " \n");
    uint64_t first = rest ? strtoull(rest, &rest, 10) : 0;
    uint64_t second = rest ? strtoull(rest, NULL, 10) : 0;
    int64_t answer = 0;

    if (strcmp(word, "sleep") == 0) {
        usleep(first * 1000);
    } else if (!puppet_step(word, first, second, &answer)) {
        (void)fprintf(stderr, "puppet: what is %s?\n", word);
        exit(2);
    }
    printf("%" PRId64 "\n", answer);
    (void)fflush(stdout);
}

int main(int argc, char **argv)
{
    char line[128];

    for (int i = 1; i < argc; i++) {
        (void)snprintf(line, sizeof line, "%s", argv[i]);
        obey(line);
    }
    while (argc == 1 && fgets(line, sizeof line, stdin))
        obey(line);
    return 0;
}
