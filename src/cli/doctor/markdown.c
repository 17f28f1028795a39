#include "cli/doctor/markdown.h"

#include <ctype.h>
#include <limits.h>
#include <pwd.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"

static bool starts_with_word(const char *text, const char *word)
{
    size_t length = word ? strlen(word) : 0;

    return length && strncasecmp(text, word, length) == 0 && !isalnum((unsigned char)text[length]);
}

/* The length of the user's or the computer's name, if the text starts with one; else 0. */
static size_t name_length(const char *text)
{
    static char host[HOST_NAME_MAX + 1], short_host[HOST_NAME_MAX + 1];
    static const struct passwd *user;

    if (!host[0] && gethostname(host, HOST_NAME_MAX) == 0) {
        memcpy(short_host, host, strcspn(host, "."));
        user = getpwuid(getuid());
    }
    const char *names[] = {host,
                           short_host,
                           user ? user->pw_name : NULL,
                           getenv("USER"),
                           getenv("LOGNAME"),
                           getenv("SUDO_USER"),
                           getenv("HOSTNAME")};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (starts_with_word(text, names[i]))
            return strlen(names[i]);
    return 0;
}

/* The length of the path that the text starts with; else 0. "GB/s" is none, and those of the
 * kernel's own files tell nothing about the user. */
static size_t path_length(const char *text)
{
    size_t word = strcspn(text, " \"'`:,;()[]=");
    const char *slash = memchr(text, '/', word);

    if (!slash || word < 2 || (slash[1] == 's' && slash + 2 == text + word) ||
        strncmp(slash, "/proc/sys/", strlen("/proc/sys/")) == 0)
        return 0;
    /* A folder's name may have spaces in it, so the path goes on as far as slashes do. */
    const char *last = memrchr(text, '/', strcspn(text, "\"'`:;"));
    return (size_t)(last - text) + strcspn(last, " \"'`:,;()[]");
}

static void put_line(FILE *out, const char *line)
{
    (void)fputs(*line ? "    " : "", out);
    for (const char *at = line; *at;) {
        bool starts_word = at == line || !isalnum((unsigned char)at[-1]);
        bool starts_path = at == line || strchr(" \"'`:,;([=", at[-1]);
        size_t path = starts_path ? path_length(at) : 0;
        size_t name = starts_word && !path ? name_length(at) : 0;

        if (path || name)
            (void)fputs(path ? "<path>" : "<name>", out);
        else
            (void)fputc(*at, out);
        at += path || name ? path + name : 1;
    }
    (void)fputc('\n', out);
}

void markdown_block(FILE *out, const char *text)
{
    while (*text) {
        char line[2048], shown[4096];
        size_t length = strcspn(text, "\n");

        (void)snprintf(line, sizeof line, "%.*s", (int)length, text);
        put_line(out, text_printable(shown, sizeof shown, line));
        text += length + (text[length] == '\n');
    }
}
