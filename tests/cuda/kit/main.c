#include "kit.h"

static struct {
    const char *name;
    void (*run)(void);
} scenarios[256];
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
    const char *word = next_word();
    char *end;
    size_t number = strtoull(word, &end, 10);

    if (end == word || *end)
        FAIL("%s is not a number", word);
    return number;
}

const char *next_choice(const char *choices)
{
    const char *word = next_word();

    for (const char *at = choices; *at; at += strspn(at, " ")) {
        size_t length = strcspn(at, " ");
        if (length == strlen(word) && strncmp(at, word, length) == 0)
            return word;
        at += length;
    }
    FAIL("%s is none of: %s", word, choices);
}

bool next_is(const char *name)
{
    bool found = *words && is(*words, name);

    words += found;
    return found;
}

bool is(const char *word, const char *name)
{
    return strcmp(word, name) == 0;
}

int main(int argc, char **argv)
{
    /* A scenario may fork or crash, and must neither repeat nor lose a line. */
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    words = argv + (argc > 0);
    sparse = next_is("--sparse");
    bool injected = next_is("--injected");
    const char *name = *words ? *words++ : "";
    for (size_t i = 0; i < scenario_count; i++) {
        if (is(name, scenarios[i].name)) {
            scenarios[i].run();
            if (*words)
                FAIL("%s does not take the word %s", name, *words);
            if (injected && !simulator_stats().injected_failures)
                FAIL("no injected failure fired");
            return 0;
        }
    }
    (void)fprintf(stderr, "usage: %s [--sparse] [--injected] SCENARIO [WORD...]\nScenarios:\n",
                  argv[0]);
    for (size_t i = 0; i < scenario_count; i++)
        (void)fprintf(stderr, "  %s\n", scenarios[i].name);
    return EXIT_WRONG;
}
