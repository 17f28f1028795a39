#include "cli/common/json.h"

#include "base/text.h"

json_t *json_bytes(uint64_t bytes)
{
    return bytes > INT64_MAX ? json_null() : json_integer((json_int_t)bytes);
}

json_t *json_index(int index)
{
    return index < 0 ? json_null() : json_integer(index);
}

json_t *json_text(const char *text)
{
    char valid[4096];

    return text[0] ? json_string(text_utf8(valid, sizeof valid, text)) : json_null();
}

json_t *json_holder(const struct gpu_holder *holder)
{
    return json_pack("{s:i, s:o, s:o}", "pid", holder->pid, "name", json_text(holder->name),
                     "vram_bytes", json_bytes(holder->bytes));
}

void json_print(json_t *value)
{
    /* As ASCII, a command line cannot send even an 8-bit control code to a terminal. */
    json_dumpf(value, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII);
    (void)putchar('\n');
    json_decref(value);
}
