#include <inttypes.h>
#include <stdarg.h>

#include "kit.h"

void fail_at(const char *file, int line, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    (void)fprintf(stderr, "%s:%d: ", basename(file), line);
    (void)vfprintf(stderr, format, arguments);
    (void)fputc('\n', stderr);
    va_end(arguments);
    _exit(EXIT_WRONG);
}

void expect_equal(const char *file, int line, const char *what, uint64_t got, uint64_t wanted)
{
    if (got != wanted)
        fail_at(file, line, "%s is %" PRIu64 " (%#" PRIx64 "), not %" PRIu64 " (%#" PRIx64 ")",
                what, got, got, wanted, wanted);
}

const char *result_name(CUresult result)
{
    const char *name = NULL;

    return cuGetErrorName(result, &name) == CUDA_SUCCESS ? name : "a value that is no CUresult";
}

void expect_result(const char *file, int line, const char *call, CUresult got, CUresult wanted)
{
    if (got == wanted)
        return;
    if (wanted != CUDA_SUCCESS)
        fail_at(file, line, "%s gave %s, not %s", call, result_name(got), result_name(wanted));
    (void)fprintf(stderr, "%s:%d: %s gave %s\n", basename(file), line, call, result_name(got));
    _exit(got == CUDA_ERROR_OUT_OF_MEMORY ? EXIT_OUT_OF_MEMORY : EXIT_WRONG);
}

void expect_same_bytes(const char *what, const void *got, const void *wanted, size_t bytes)
{
    const unsigned char *left = got, *right = wanted;
    size_t i = 0;

    if (memcmp(got, wanted, bytes) == 0)
        return;
    while (left[i] == right[i])
        i++;
    FAIL("%s: byte %zu of %zu is %#x, not %#x", what, i, bytes, left[i], right[i]);
}

void skip(const char *reason)
{
    (void)fprintf(stderr, "%s\n", reason);
    _exit(EXIT_SKIPPED);
}
