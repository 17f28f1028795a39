#include "base/size.h"

#include <stdio.h>
#include <string.h>

struct size_text size_text(uint64_t bytes)
{
    static const char *const units[] = {"bytes", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    struct size_text out;
    double value = (double)bytes;
    int unit = 0;

    for (; value >= 1024; unit++)
        value /= 1024;
    (void)snprintf(out.text, sizeof out.text, "%.*g %s", value < 999.5 ? 3 : 4, value, units[unit]);
    return out;
}

enum { MILLION = 1000000 };

static const char *skip_spaces(const char *text)
{
    /* Text copied from a web page often has a no-break space before the unit. */
    for (;; text += 2) {
        text += strspn(text, " \t\r\n");
        if (strncmp(text, "\xc2\xa0", 2) != 0)
            return text;
    }
}

/* strtod would follow the program's locale, and take signs, exponents, "inf" and "nan". */
static const char *read_number(const char *text, long double *number)
{
    long double divisor = 1;
    bool point = false, digits = false;

    for (*number = 0; (*text >= '0' && *text <= '9') || (*text == '.' && !point); text++) {
        if (*text == '.') {
            point = true;
            continue;
        }
        *number = *number * 10 + (*text - '0');
        divisor *= point ? 10 : 1;
        digits = true;
    }
    *number /= divisor;
    return digits ? text : NULL;
}

const char *size_parse(const char *text, struct size *out)
{
    static const char prefixes[] = "kKmMgGtTpP";
    static const char malformed[] = "write a size such as 8G, 7.5GiB, 512M or 50%";
    long double number;

    text = skip_spaces(text);
    if (*text == '-')
        return "a size cannot be negative";
    if (!(text = read_number(text, &number)))
        return malformed;
    const char *unit = text = skip_spaces(text);
    const char *prefix = *text ? strchr(prefixes, *text) : NULL;
    if (prefix) {
        number *= UINT64_C(1) << 10 * ((prefix - prefixes) / 2 + 1);
        text += text[1] == 'i' || text[1] == 'I' ? 2 : 1;
    }
    if (*text == 'b' || *text == 'B' || *unit == '%')
        text++;
    if (*skip_spaces(text))
        return malformed;
    if (*unit == '%' && !(number <= 100))
        return "a share cannot be over 100%";
    /* Whoever writes "8" means gigabytes, and "8000" megabytes. Neither means bytes. */
    if (!*unit && number > 0 && number < MIB)
        return "it needs a unit, as in 8G or 512M";
    if (!(number < INT64_MAX))
        return "that is too large";
    out->is_share = *unit == '%';
    out->amount = (uint64_t)(out->is_share ? number * MILLION / 100 + 0.5 : number);
    return NULL;
}

uint64_t size_bytes(struct size size, uint64_t whole)
{
    return size.is_share ? (uint64_t)((unsigned __int128)whole * size.amount / MILLION)
                         : size.amount;
}
