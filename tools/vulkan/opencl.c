/* Could a layer make OpenCL programs spill on NVIDIA's driver? Prints one finding to a line.
 *
 *   host       does a kernel use a clCreateBufferNV host buffer that VRAM has no room for?
 *   eviction   once the card is full, does the driver move an idle buffer out for a new one?
 *
 * With `any` after either, it takes any platform and 64 MiB for the card, to try this program. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <dlfcn.h>
#include <err.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#define MIB ((size_t)1 << 20)
#define CL(name) ((__typeof__(cl##name) *)dlsym(loader, "cl" #name))

enum { SKIPPED = 77, MAX_PLATFORMS = 16, LOCATION_HOST_NV = 1 };
/* Buffers are this share of the card, so that going past it takes little RAM. */
enum { PIECES = 32 };

static const char *source = "kernel void add(global uint *words, uint first) {"
                            "    size_t i = get_global_id(0);"
                            "    words[i] = (first ? 0 : words[i]) + i;"
                            "}";

static void *loader;
static cl_platform_id platform;
static cl_context context;
static cl_command_queue queue;
static cl_kernel kernel;
static size_t piece;

static cl_device_id find_device(bool any)
{
    cl_platform_id platforms[MAX_PLATFORMS];
    cl_uint count = 0;
    cl_device_id device;
    char vendor[256] = "";

    loader = dlopen("libOpenCL.so.1", RTLD_NOW);
    if (!loader || CL(GetPlatformIDs)(MAX_PLATFORMS, platforms, &count) != CL_SUCCESS)
        errx(SKIPPED, "OpenCL has no driver");
    for (cl_uint i = 0; i < count && i < MAX_PLATFORMS; i++) {
        platform = platforms[i];
        CL(GetPlatformInfo)(platform, CL_PLATFORM_VENDOR, sizeof vendor, vendor, NULL);
        if ((any || strstr(vendor, "NVIDIA")) &&
            CL(GetDeviceIDs)(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL) == CL_SUCCESS)
            return device;
    }
    errx(SKIPPED, "OpenCL shows no NVIDIA card");
}

static void start(bool any)
{
    cl_device_id device = find_device(any);
    cl_ulong card = 0;

    CL(GetDeviceInfo)(device, CL_DEVICE_GLOBAL_MEM_SIZE, sizeof card, &card, NULL);
    piece = (any ? 64 * MIB : card) / PIECES / MIB * MIB;
    context = CL(CreateContext)(NULL, 1, &device, NULL, NULL, NULL);
    queue = CL(CreateCommandQueue)(context, device, 0, NULL);
    cl_program program = CL(CreateProgramWithSource)(context, 1, &source, NULL, NULL);
    CL(BuildProgram)(program, 1, &device, "", NULL, NULL);
    kernel = CL(CreateKernel)(program, "add", NULL);
    if (!queue || !kernel)
        errx(1, "cannot build the kernel");
}

/* A buffer gets its memory only when it is first used, so this is where a full card shows. */
static cl_int use(cl_mem buffer, size_t bytes, cl_uint first)
{
    size_t words = bytes / 4;

    if (!buffer)
        return CL_INVALID_MEM_OBJECT;
    CL(SetKernelArg)(kernel, 0, sizeof buffer, &buffer);
    CL(SetKernelArg)(kernel, 1, sizeof first, &first);
    cl_int error = CL(EnqueueNDRangeKernel)(queue, kernel, 1, NULL, &words, NULL, 0, NULL, NULL);
    return error ? error : CL(Finish)(queue);
}

static void use_again(const char *name, cl_mem buffer, size_t bytes)
{
    struct timespec from, to;
    cl_uint last = 0;

    clock_gettime(CLOCK_MONOTONIC, &from);
    cl_int error = use(buffer, bytes, false);
    clock_gettime(CLOCK_MONOTONIC, &to);
    if (!error)
        error = CL(EnqueueReadBuffer)(queue, buffer, CL_TRUE, bytes - 4, 4, &last, 0, NULL, NULL);
    if (error)
        printf("%s: error %d\n", name, error);
    else
        printf("%s: %s, %zu MiB in %.2f ms\n", name,
               last == (cl_uint)(2 * (bytes / 4 - 1)) ? "right" : "WRONG", bytes / MIB,
               (to.tv_sec - from.tv_sec) * 1e3 + (to.tv_nsec - from.tv_nsec) / 1e6);
}

/* Uses one new buffer after another, until that fails or there are `most`. */
static int fill(cl_mem *buffers, int most)
{
    cl_int error = 0;
    int count = 0;

    while (count < most && !error) {
        buffers[count] = CL(CreateBuffer)(context, CL_MEM_READ_WRITE, piece, NULL, NULL);
        error = use(buffers[count], piece, true);
        count += !error;
    }
    printf("used %d buffers of %zu MiB, where the card holds %d; then result %d\n", count,
           piece / MIB, PIECES, error);
    return count;
}

static void host_buffer(void)
{
    cl_mem (*create)(cl_context, cl_mem_flags, cl_bitfield, size_t, void *, cl_int *) =
        CL(GetExtensionFunctionAddressForPlatform)(platform, "clCreateBufferNV");
    cl_mem buffers[PIECES];
    cl_int error = 0;

    if (!create)
        errx(SKIPPED, "this driver has no clCreateBufferNV");
    int count = fill(buffers, PIECES);
    if (count)
        use_again("a plain buffer", buffers[count - 1], piece);
    /* Less than one piece of VRAM is free now. */
    cl_mem host = create(context, CL_MEM_READ_WRITE, LOCATION_HOST_NV, piece, NULL, &error);
    if (error || (error = use(host, piece, true)))
        printf("a host buffer: error %d\n", error);
    else
        use_again("a host buffer", host, piece);
}

static void eviction(void)
{
    cl_mem buffers[PIECES + 1];
    int count = fill(buffers, PIECES + 1);

    puts(count > PIECES ? "more than the card was used, so idle buffers are evicted"
                        : "idle buffers are not evicted");
    if (count)
        use_again("the first buffer", buffers[0], piece);
}

int main(int argc, char **argv)
{
    bool any = argc == 3 && strcmp(argv[2], "any") == 0;

    if (argc != 2 + any || (strcmp(argv[1], "host") != 0 && strcmp(argv[1], "eviction") != 0))
        errx(2, "give host or eviction");
    start(any);
    if (strcmp(argv[1], "host") == 0)
        host_buffer();
    else
        eviction();
    return 0;
}
