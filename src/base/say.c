#include "base/say.h"

#include "base/system.h"

#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

void say(const char *format, ...)
{
    int saved = errno;
    char line[PIPE_BUF] = "overspill: ";
    size_t length = strlen(line);
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(line + length, sizeof line - length, format, arguments);
    va_end(arguments);
    length = strlen(line);
    line[length++] = '\n';
    write_quietly(STDERR_FILENO, line, length);
    errno = saved;
}
