/* Just enough of PTX to find each kernel's name, parameters and local memory. */
#include "driver/module.h"

#include <ctype.h>

struct token {
    const char *text;
    size_t length;
};

static bool in_word(char c)
{
    return isalnum((unsigned char)c) || c == '_' || c == '$' || c == '%';
}

static const char *skip_blanks(const char *at)
{
    for (;;) {
        if (isspace((unsigned char)*at))
            at++;
        else if (at[0] == '/' && at[1] == '/')
            at = strchrnul(at, '\n');
        else if (at[0] == '/' && at[1] == '*' && strstr(at + 2, "*/"))
            at = strstr(at + 2, "*/") + 2;
        else
            return at;
    }
}

/* False at the end of the text. */
static bool next(struct token *token)
{
    const char *at = skip_blanks(token->text + token->length);
    *token = (struct token){at, *at != 0};
    while ((*at == '.' || in_word(*at)) && in_word(at[token->length]))
        token->length++;
    return token->length;
}

static bool is(const struct token *token, const char *text)
{
    return token->length == strlen(text) && strncmp(token->text, text, token->length) == 0;
}

/* Reads ".align 8 .b8 name[40]" up to the punctuation that ends it. */
static uint32_t read_variable(struct token *token, uint32_t *alignment)
{
    uint32_t element = 0, count = 1;
    bool pointer = false; /* After .ptr, .align describes what it points to. */
    *alignment = 1;
    while (next(token) && !strchr(",);", *token->text)) {
        const char *text = token->text;
        pointer |= is(token, ".ptr");
        if (is(token, ".align") && next(token) && !pointer)
            *alignment = larger(strtoul(token->text, NULL, 0), 1);
        else if (is(token, "[") && next(token))
            count = strtoul(token->text, NULL, 0);
        else if (text[0] == '.' && token->length > 2 && strchr("bsuf", text[1]) &&
                 isdigit((unsigned char)text[2]))
            element = strtoul(text + 2, NULL, 10) / 8;
    }
    *alignment = larger(*alignment, element);
    return element * count;
}

static void read_entry(struct token *token, struct ptx_entry *entry)
{
    entry->name = token->text;
    entry->name_length = token->length;
    entry->param_count = 0;
    entry->local_bytes = 0;
    uint32_t offset = 0, alignment;
    for (int depth = 0; next(token) && (depth || !is(token, ";"));) {
        depth += is(token, "{");
        if (is(token, "}") && !--depth)
            return;
        if (!depth && is(token, ".entry")) {
            token->length = 0;
            return;
        }
        if (!depth && is(token, ".param") && entry->param_count < MAX_PARAMS) {
            uint32_t size = read_variable(token, &alignment);
            offset = round_up(offset, alignment);
            entry->params[entry->param_count++] = (struct simgpu_param){offset, size};
            offset += size;
        } else if (depth && is(token, ".local") && !in_word(token->text[-1])) {
            entry->local_bytes += read_variable(token, &alignment);
        }
    }
}

void ptx_entries(const char *text, void (*found)(const struct ptx_entry *, void *), void *user)
{
    static struct ptx_entry entry;
    for (struct token token = {text, 0}; next(&token);)
        if (is(&token, ".entry") && next(&token)) {
            read_entry(&token, &entry);
            found(&entry, user);
        }
}
