#include "base/say.h"
#include "base/system.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/doctor/proof.h"
#include "cli/explain/explain.h"
#include "cli/jupyter/kernel.h"
#include "cli/report/report.h"

#include <errno.h>
#include <getopt.h>
#include <string.h>

static const struct {
    const char *name;
    int (*main)(int argc, char **argv);
} commands[] = {
    {"run", run_main}, {"doctor", doctor_main}, {"explain", explain_main},
    {"top", top_main}, {"report", report_main}, {"kernel", kernel_main},
};

int refuse_option(int answer, char **argv, const char *help_command)
{
    char letter[] = {'-', (char)optopt, '\0'}, shown[256];
    bool is_letter = optopt && strncmp(argv[optind - 1], "--", 2) != 0;

    text_printable(shown, sizeof shown, is_letter ? letter : argv[optind - 1]);
    if (answer == ':')
        say("%s needs a value; see `%s --help`", shown, help_command);
    else
        say("unknown option %s; see `%s --help`", shown, help_command);
    return EXIT_OURS;
}

int refuse_word(const char *word, const char *help_command)
{
    char shown[256];

    say("unexpected '%s'; see `%s --help`", text_printable(shown, sizeof shown, word),
        help_command);
    return EXIT_OURS;
}

int finish_output(int status)
{
    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    say("could not write to standard output: %s", strerror(errno));
    return EXIT_OURS;
}

int main(int argc, char **argv)
{
    if (argc == 3 && strcmp(argv[0], PROOF_NAME) == 0)
        return proof_main(argv);
    for (size_t i = 0; i < COUNT(commands) && argc > 1; i++)
        if (strcmp(argv[1], commands[i].name) == 0)
            return commands[i].main(argc - 1, argv + 1);
    return run_main(argc, argv);
}
