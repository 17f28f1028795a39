/* Lets a jansson that was compiled for a new glibc link against the wheel's old one. */
#include <stdlib.h>

#if !__GLIBC_PREREQ(2, 38)
/* glibc 2.38 renamed strtoll when it added the 0b prefix. jansson parses only decimals. */
long long __isoc23_strtoll(const char *text, char **end, int base)
{
    return strtoll(text, end, base);
}
#endif
