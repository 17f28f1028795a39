/* A kernel's machine code is never loaded. In its place the driver gets PTX with the same name and
 * parameters and no body, so a launch carries its real arguments and computes nothing.
 *
 * The parameters of the kernels in LIBRARY are listed in LIBRARY.kernels, which
 * sim/torch/kernel_layouts.py writes: a line each, as in "\nNAME 0:4 8:16" (offset:size). */
#include "registry.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <vector_types.h>

struct kernel {
    const void *host_function;
    const char *name;
    CUkernel loaded;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *kernels;

static int by_host_function(const void *a, const void *b)
{
    uintptr_t left = (uintptr_t)((const struct kernel *)a)->host_function;
    uintptr_t right = (uintptr_t)((const struct kernel *)b)->host_function;
    return (left > right) - (left < right);
}

/* The rest of the kernel's line, for the caller to free, or NULL. */
static char *read_layout(const struct kernel *kernel)
{
    Dl_info library;
    char path[PATH_MAX];
    if (!dladdr(kernel->host_function, &library))
        return NULL;
    snprintf(path, sizeof path, "%s.kernels", library.dli_fname);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return NULL;
    struct stat about = {0};
    fstat(file, &about);
    char *table = mmap(NULL, about.st_size, PROT_READ, MAP_PRIVATE, file, 0);
    close(file);
    if (table == MAP_FAILED)
        return NULL;

    char *layout = NULL;
    char *key;
    int length = asprintf(&key, "\n%s ", kernel->name);
    if (length > 0) {
        const char *line = memmem(table, about.st_size, key, length);
        if (line)
            layout = strndup(line + length, strcspn(line + length, "\n"));
        free(key);
    }
    munmap(table, about.st_size);
    return layout;
}

/* PTX gives alignments, not offsets: use the least one that leads from `end` to `offset`. */
static size_t alignment_for(size_t end, size_t offset)
{
    size_t alignment = 1;
    while (alignment <= offset - end)
        alignment *= 2;
    return alignment;
}

static void write_ptx(FILE *ptx, const char *name, char *layout)
{
    fprintf(ptx, PTX_HEADER ".visible .entry %s(", name);
    size_t end = 0;
    for (int i = 0; *layout; i++) {
        size_t offset = strtoul(layout, &layout, 10);
        size_t size = strtoul(layout + 1, &layout, 10);
        fprintf(ptx, "%s\n.param .align %zu .b8 p%d[%zu]", i ? "," : "", alignment_for(end, offset),
                i, size);
        end = offset + size;
    }
    fputs(")\n{\nret;\n}\n", ptx);
}

static CUresult load(struct kernel *kernel)
{
    char *layout = read_layout(kernel);
    if (!layout) {
        fprintf(stderr, "simgpu: the parameters of kernel %s are not known\n", kernel->name);
        return CUDA_ERROR_NO_BINARY_FOR_GPU;
    }
    CUresult rc = CUDA_ERROR_OUT_OF_MEMORY;
    char *text;
    size_t length;
    FILE *ptx = open_memstream(&text, &length);
    if (ptx) {
        write_ptx(ptx, kernel->name, layout);
        fclose(ptx);
        rc = driver_load_kernel(text, kernel->name, &kernel->loaded);
        free(text);
    }
    free(layout);
    return rc;
}

CUresult registry_find(const void *host_function, CUkernel *out)
{
    CUresult rc = CUDA_ERROR_INVALID_HANDLE;
    pthread_mutex_lock(&lock);
    struct kernel **found =
        tfind(&(struct kernel){.host_function = host_function}, &kernels, by_host_function);
    if (found) {
        rc = (*found)->loaded ? CUDA_SUCCESS : load(*found);
        *out = (*found)->loaded;
    }
    pthread_mutex_unlock(&lock);
    return rc;
}

/* What nvcc's generated code calls as a library loads; see crt/host_runtime.h. */
#pragma GCC visibility push(default)
#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters)

void __cudaRegisterFunction(void **binary, const char *host_function, char *device_function,
                            const char *name, int thread_limit, uint3 *thread, uint3 *block,
                            dim3 *block_size, dim3 *grid_size, int *warp_size)
{
    struct kernel *kernel = malloc(sizeof *kernel);
    if (!kernel)
        abort();
    *kernel = (struct kernel){.host_function = host_function, .name = name};
    pthread_mutex_lock(&lock);
    struct kernel **kept = tsearch(kernel, &kernels, by_host_function);
    /* The linker merges a template's host function, but each file that uses it registers it. */
    if (!kept || *kept != kernel)
        free(kernel);
    pthread_mutex_unlock(&lock);
}

void **__cudaRegisterFatBinary(void *binary)
{
    return binary;
}

void __cudaRegisterFatBinaryEnd(void **binary)
{
}

char __cudaInitModule(void **binary)
{
    return 1;
}

void __cudaUnregisterFatBinary(void **binary)
{
}

void __cudaRegisterVar(void **binary, char *host, char *device, const char *name, int external,
                       size_t size, int constant, int global)
{
}

// NOLINTEND(misc-unused-parameters)
#pragma GCC visibility pop
