/* args.h: what every command says about a bad command line, and about output that was lost.
 * `command` is the one whose help to point to, such as "overspill top". Each returns 125. */
#ifndef OVERSPILL_ARGS_H
#define OVERSPILL_ARGS_H

/* For getopt_long's answer ':' or '?'. Its option string must start with ':', after any + or -. */
int refuse_option(int answer, char **argv, const char *command);

int refuse_word(const char *word, const char *command);

/* Returns `status`, unless standard output could not be written. */
int finish_output(int status);

/* Prints a command's help, and returns as finish_output(0) does. */
int show_help(const char *help);

#endif
