#include "machine/rule.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

void broken_rule(const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    dprintf(STDERR_FILENO, "simgpu: broken rule: %s\n", text);
    _exit(99);
}
