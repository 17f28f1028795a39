/* commands.h: the subcommands of this folder. argv[0] is the subcommand's name. */
#ifndef OVERSPILL_COMMANDS_H
#define OVERSPILL_COMMANDS_H

int run_main(int argc, char **argv);
int doctor_main(int argc, char **argv);
int top_main(int argc, char **argv);

/* For getopt_long's answer ':' or '?': names the option, and returns 125. */
int refuse_option(int answer, char **argv, const char *help_command);

/* Says that `word` was not expected, and returns 125. */
int refuse_word(const char *word, const char *help_command);

/* Returns `status`, or says why standard output could not be written and returns 125. */
int finish_output(int status);

#endif
