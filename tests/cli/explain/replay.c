/* Runs a fuzz target on the inputs on standard input, each a 32-bit length and then its bytes. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t length);

int main(void)
{
    int count = 0;

    for (uint32_t length; fread(&length, sizeof length, 1, stdin) == 1; count++) {
        uint8_t *data = malloc(length ? length : 1);
        if (!data || fread(data, 1, length, stdin) != length)
            abort();
        LLVMFuzzerTestOneInput(data, length);
        free(data);
    }
    printf("%d\n", count);
    return 0;
}
