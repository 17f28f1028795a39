#include "kit.h"

static struct {
    const char *name;
    void (*run)(void);
} scenarios[128];
static size_t scenario_count;

char **words;

void scenario_add(const char *name, void (*run)(void))
{
    EXPECT(scenario_count < COUNT(scenarios));
    scenarios[scenario_count].name = name;
    scenarios[scenario_count++].run = run;
}

const char *next_word(void)
{
    if (!*words)
        FAIL("this scenario needs more words");
    return *words++;
}

size_t next_number(void)
{
    return strtoull(next_word(), NULL, 10);
}

bool is(const char *word, const char *name)
{
    return strcmp(word, name) == 0;
}

int main(int argc, char **argv)
{
    /* A scenario may fork or crash, and must neither repeat nor lose a line. */
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    words = argv + 1;
    sparse = argc > 1 && is(*words, "--sparse");
    words += sparse;
    const char *name = *words ? *words++ : "";
    for (size_t i = 0; i < scenario_count; i++) {
        if (is(name, scenarios[i].name)) {
            scenarios[i].run();
            return 0;
        }
    }
    (void)fprintf(stderr, "usage: %s [--sparse] SCENARIO [WORD...]\nScenarios:\n", argv[0]);
    for (size_t i = 0; i < scenario_count; i++)
        (void)fprintf(stderr, "  %s\n", scenarios[i].name);
    return EXIT_WRONG;
}
