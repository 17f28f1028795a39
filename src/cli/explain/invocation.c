#include "cli/explain/invocation.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/system.h"
#include "base/text.h"
#include "cli/explain/pattern.h"

static bool matches(const char *source, const char *text)
{
    if (!source)
        return false;
    struct pattern pattern = pattern_compile(source, false);
    bool found = pattern_find(&pattern, text, strlen(text), 0);

    pattern_free(&pattern);
    return found;
}

/* Appends a file that a word of the command names, as "FILE" or "--option=FILE". A line that is
 * commented out sets nothing. A pipe or a device would make us wait, so only plain files count. */
static void add_file(char *out, const char *word)
{
    const char *path = word[0] == '-' && strchr(word, '=') ? strchr(word, '=') + 1 : word;
    size_t length = strlen(out);
    struct stat file;

    if (length + 2 >= SETTINGS_ROOM || stat(path, &file) != 0 || !S_ISREG(file.st_mode))
        return;
    out[length++] = '\n';
    read_text(out + length, SETTINGS_ROOM - length, "%s", path);
    for (char *comment = out + length; (comment = strchr(comment, '#'));)
        memset(comment, ' ', strcspn(comment, "\n"));
}

static void add_files(char *out, char *const *command, const char *names)
{
    for (; *command; command++)
        if (matches(names, *command))
            add_file(out, *command);
}

static const struct program *program_of(const char *command_line, const char *script)
{
    enum program_id id = PROGRAMS - 1;

    while (id && !matches(programs[id].command, command_line) &&
           !matches(programs[id].script, script))
        id--;
    return &programs[id];
}

struct invocation *invocation_read(const struct snapshot *snapshot, const struct options *options,
                                   char *const *command)
{
    struct invocation *it = allocate(sizeof *it);
    char *script = allocate(SETTINGS_ROOM);

    it->options = options;
    it->command = command;
    for (char *const *word = command; *word; word++)
        text_add(it->settings, SETTINGS_ROOM, "%s ", *word);
    add_files(script, command, "\\.py $");
    it->program = program_of(it->settings, script);
    it->is_wrapped =
        !it->program->settings || matches("^ (?: \\S*/ )? (?:ba|da|z)? sh \\s", it->settings);

    /* A wrapper hides the program's command line, but the ledger has the start of it. */
    for (int i = 0; i < snapshot->process_count; i++)
        text_add(it->settings, SETTINGS_ROOM, "\n%s", snapshot->processes[i].command);
    if (!it->program->settings)
        it->program = program_of(it->settings, "");
    for (char **variable = environ; *variable; variable++)
        if (strncmp(*variable, "OLLAMA_", strlen("OLLAMA_")) == 0)
            text_add(it->settings, SETTINGS_ROOM, "\n%s", *variable);
    add_files(it->settings, command, "\\. (?: toml | ya?ml | json | sh ) $");
    if (it->program->script_has_settings)
        text_add(it->settings, SETTINGS_ROOM, "%s", script);
    it->may_train = matches("python | \\.py \\b | accelerate | torchrun", it->settings) &&
                    !matches("gradient.checkpointing", it->settings);
    free(script);
    return it;
}

bool invocation_lacks(const struct invocation *invocation, const struct remedy *remedy)
{
    return (!remedy->when || matches(remedy->when, invocation->settings)) &&
           !matches(remedy->unless, invocation->settings);
}

bool invocation_takes_remedies(const struct invocation *invocation)
{
    return invocation->program->input == INPUT_VARIABLES ||
           (invocation->program->input == INPUT_FLAGS && !invocation->is_wrapped);
}

/* Appends the word as a shell needs it. False if it has bytes that we cannot show, or is so long
 * that it was cut: either way it would not run if pasted. */
static bool add_word(struct command_line *line, const char *word)
{
    char quoted[LONGEST_COMMAND], shown[LONGEST_COMMAND];

    text_command(quoted, sizeof quoted, (char *[]){(char *)word, NULL});
    /* Half of the line is kept for what we add to it. */
    if (strcmp(text_printable(shown, sizeof shown, quoted), quoted) != 0 ||
        strlen(line->text) + strlen(quoted) > sizeof line->text / 2)
        return false;
    text_add(line->text, sizeof line->text, " %s", quoted);
    return true;
}

static void add_option(struct command_line *line, enum option_id id, const char *value)
{
    char word[LONGEST_COMMAND];

    text_add(line->text, sizeof line->text, " --%s", option_names[id].flag);
    if (!option_names[id].has_value)
        return;
    (void)snprintf(word, sizeof word, "%s", value);
    /* A variable from a file saved on Windows ends in a carriage return. */
    if (id != OPTION_SUMMARY && id != OPTION_RECORD)
        word[strcspn(word, "\r")] = '\0';
    if (!add_word(line, word))
        text_add(line->text, sizeof line->text, " YOUR_VALUE");
}

static bool is_removed(const char *word, const struct change *change)
{
    for (size_t i = 0; i < COUNT(change->remedies) && change->remedies[i]; i++)
        if (change->remedies[i]->removes && strcmp(word, change->remedies[i]->setting) == 0)
            return true;
    return false;
}

static void add_command(struct command_line *line, char *const *command,
                        const struct change *change)
{
    char *start = line->text + strlen(line->text);

    for (; *command; command++)
        if (!is_removed(*command, change) && !add_word(line, *command)) {
            *start = '\0';
            text_add(line->text, sizeof line->text, " YOUR_COMMAND");
            return;
        }
}

static void add_remedies(struct command_line *line, const struct change *change, bool in_front)
{
    for (size_t i = 0; i < COUNT(change->remedies) && change->remedies[i]; i++)
        if (!change->remedies[i]->removes)
            text_add(line->text, sizeof line->text, in_front ? "%s " : " %s",
                     change->remedies[i]->setting);
}

struct command_line invocation_line(const struct invocation *invocation, struct change change)
{
    const struct options *options = invocation->options;
    bool by_variable = invocation->program->input == INPUT_VARIABLES;
    struct command_line line = {""};

    if (by_variable)
        add_remedies(&line, &change, true);
    text_add(line.text, sizeof line.text, "overspill");
    for (enum option_id id = 0; id < OPTIONS; id++) {
        bool was_given = option_names[id].has_value ? options->text[id] != NULL
                                                    : id == OPTION_ADVERTISE && options->advertise;
        if (id == change.option && change.value)
            add_option(&line, id, change.value);
        else if (was_given)
            add_option(&line, id, options->text[id]);
    }
    add_command(&line, invocation->command, &change);
    if (!by_variable)
        add_remedies(&line, &change, false);
    return line;
}
