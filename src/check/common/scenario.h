/* scenario.h: a program made of named scenarios, of which one runs: PROGRAM SCENARIO [WORD...].
 * A scenario prints what it saw, one finding to a line. */
#ifndef OVERSPILL_CHECK_SCENARIO_H
#define OVERSPILL_CHECK_SCENARIO_H

#include <stdbool.h>
#include <stddef.h>

enum { EXIT_WRONG = 1, EXIT_SKIPPED = 77 };

struct scenario {
    const char *name;
    void (*run)(void);
    struct scenario *next;
};

#define SCENARIO(id)                                                      \
    static void run_##id(void);                                           \
    __attribute__((constructor)) static void register_##id(void)          \
    {                                                                     \
        static struct scenario scenario = {.name = #id, .run = run_##id}; \
        scenario_register(&scenario);                                     \
    }                                                                     \
    static void run_##id(void)

void scenario_register(struct scenario *scenario);
int scenario_run(int argc, char **argv);

const char *next_word(void);
/* Takes the next word only if it is this one. */
bool next_word_is(const char *name);
bool is(const char *word, const char *name);

/* Each prints its reason on standard error, and exits. */
_Noreturn void fail(const char *format, ...) __attribute__((format(printf, 1, 2)));
_Noreturn void skip(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Runs another scenario of this program in a new process, and fails if that does. */
void scenario_in_child(char *const child_words[]);

#endif
