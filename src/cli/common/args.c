#include "cli/common/args.h"

#include <errno.h>
#include <getopt.h>
#include <string.h>

#include "base/say.h"
#include "base/system.h"
#include "base/text.h"

int refuse_option(int answer, char **argv, const char *command)
{
    char letter[] = {'-', (char)optopt, '\0'}, shown[256];
    bool is_letter = optopt && strncmp(argv[optind - 1], "--", 2) != 0;

    text_printable(shown, sizeof shown, is_letter ? letter : argv[optind - 1]);
    if (answer == ':')
        say("%s needs a value; see `%s --help`", shown, command);
    else
        say("unknown option %s; see `%s --help`", shown, command);
    return EXIT_OURS;
}

int refuse_word(const char *word, const char *command)
{
    char shown[256];

    say("unexpected '%s'; see `%s --help`", text_printable(shown, sizeof shown, word), command);
    return EXIT_OURS;
}

int finish_output(int status)
{
    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    say("could not write to standard output: %s", strerror(errno));
    return EXIT_OURS;
}

int show_help(const char *help)
{
    (void)fputs(help, stdout);
    return finish_output(0);
}
