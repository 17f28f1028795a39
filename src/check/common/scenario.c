#include "check/common/scenario.h"

#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static struct scenario *scenarios;
static char **words; /* those not yet taken */

void scenario_register(struct scenario *scenario)
{
    scenario->next = scenarios;
    scenarios = scenario;
}

int scenario_run(int argc, char **argv)
{
    /* The driver may crash us, and what was found until then must not be lost. */
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    words = argv + (argc > 0);
    for (const struct scenario *it = scenarios; it; it = it->next)
        if (next_word_is(it->name)) {
            it->run();
            return 0;
        }
    (void)fputs("This is a part of overspill's checks. Its first word is one of:\n", stderr);
    for (const struct scenario *it = scenarios; it; it = it->next)
        (void)fprintf(stderr, "  %s\n", it->name);
    return EXIT_WRONG;
}

const char *next_word(void)
{
    if (!*words)
        fail("a word is missing");
    return *words++;
}

bool next_word_is(const char *name)
{
    bool found = *words && is(*words, name);

    words += found;
    return found;
}

bool is(const char *word, const char *name)
{
    return strcmp(word, name) == 0;
}

#define SAY_AND_EXIT(status, format)           \
    va_list arguments;                         \
    va_start(arguments, format);               \
    (void)vfprintf(stderr, format, arguments); \
    va_end(arguments);                         \
    (void)fputc('\n', stderr);                 \
    _exit(status)

void fail(const char *format, ...)
{
    SAY_AND_EXIT(EXIT_WRONG, format);
}

void skip(const char *format, ...)
{
    SAY_AND_EXIT(EXIT_SKIPPED, format);
}

void scenario_in_child(char *const child_words[])
{
    char *argv[8] = {"overspill-check"};
    int status = 0;
    pid_t child;

    for (size_t i = 0; child_words[i] && i < 6; i++)
        argv[i + 1] = child_words[i];
    if (posix_spawn(&child, "/proc/self/exe", NULL, NULL, argv, environ) != 0 ||
        waitpid(child, &status, 0) != child)
        fail("the second process could not be started");
    if (WIFSIGNALED(status))
        fail("the second process crashed (%s)", strsignal(WTERMSIG(status)));
    if (status != 0)
        _exit(WEXITSTATUS(status)); /* It has said why. */
}
