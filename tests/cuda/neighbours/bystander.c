/* A program that never calls CUDA. It prints its threads, open files and mapped files. */
#include <glob.h>
#include <stdio.h>

static void list(const char *pattern)
{
    glob_t found;

    if (glob(pattern, 0, NULL, &found) == 0) {
        (void)printf("%zu of %s\n", found.gl_pathc, pattern);
        globfree(&found);
    }
}

int main(void)
{
    char line[4096];
    FILE *maps = fopen("/proc/self/maps", "r");

    list("/proc/self/task/*");
    list("/proc/self/fd/*");
    while (maps && fgets(line, sizeof line, maps))
        (void)fputs(line, stdout);
    return !maps || fclose(maps);
}
