#include "cublas/runtime.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define DRIVER_CALLS(X)         \
    X(cuInit)                   \
    X(cuCtxGetCurrent)          \
    X(cuCtxSetCurrent)          \
    X(cuDevicePrimaryCtxRetain) \
    X(cuModuleLoadData)         \
    X(cuModuleGetFunction)      \
    X(cuLaunchKernel) X(cuMemAllocHost) X(cuMemFreeHost) X(cuStreamSynchronize)

#define MEMBER(name) __typeof__(name) *name;
static struct {
    DRIVER_CALLS(MEMBER)
} cu;
static __typeof__(cuCtxGetId) *context_id;
static bool driver_works;
static char kernel_name[48];

/* The kernel, loaded in each context at first use. A context's id changes when it is reset. */
static struct loaded {
    unsigned long long context;
    CUfunction function;
    struct loaded *next;
} * loaded;
static pthread_mutex_t loading = PTHREAD_MUTEX_INITIALIZER;

void *runtime_new(size_t bytes)
{
    struct stamp *stamp = calloc(1, bytes);
    if (stamp)
        *stamp = (struct stamp){runtime_major, &runtime_major};
    return stamp;
}

static bool accept(const struct stamp *stamp, bool any_copy)
{
    if (stamp && (any_copy ? stamp->major != runtime_major : stamp->copy != &runtime_major)) {
        (void)fprintf(stderr,
                      "simgpu: broken rule: cuBLAS %d was given an object that it did not create\n",
                      runtime_major);
        _exit(99);
    }
    return stamp != NULL;
}

bool runtime_owns(const void *object)
{
    return accept(object, false);
}

bool runtime_understands(const void *object)
{
    return accept(object, true);
}

static void open_driver(void)
{
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    if (!driver || !SIMGPU_FIND(simgpu_register_kernel))
        return;
    CUresult (*find)(const char *, void **, int, cuuint64_t) = dlsym(driver, "cuGetProcAddress");
    __typeof__(cuGetProcAddress_v2) *find_v2 = dlsym(driver, "cuGetProcAddress_v2");
#define RESOLVE(name)                                      \
    if (runtime_major < 12)                                \
        find(#name, (void **)&cu.name, 11080, 0);          \
    else                                                   \
        find_v2(#name, (void **)&cu.name, 12000, 0, NULL); \
    if (!cu.name)                                          \
        return;
    DRIVER_CALLS(RESOLVE)
    find_v2("cuCtxGetId", (void **)&context_id, 12000, 0, NULL);

    /* Every loaded copy of this code registers a kernel of its own. */
    (void)snprintf(kernel_name, sizeof kernel_name, "cublas_gemm_%p", (void *)kernel_name);
    product_register(kernel_name);
    driver_works = context_id && cu.cuInit(0) == CUDA_SUCCESS;
}

cublasStatus_t runtime_start(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_driver);
    CUcontext context;
    if (!driver_works || cu.cuCtxGetCurrent(&context) != CUDA_SUCCESS)
        return CUBLAS_STATUS_NOT_INITIALIZED;
    if (!context && (cu.cuDevicePrimaryCtxRetain(&context, 0) || cu.cuCtxSetCurrent(context)))
        return CUBLAS_STATUS_NOT_INITIALIZED;
    return CUBLAS_STATUS_SUCCESS;
}

static CUfunction kernel_here(void)
{
    unsigned long long context;
    if (context_id(NULL, &context) != CUDA_SUCCESS)
        return NULL;
    pthread_mutex_lock(&loading);
    struct loaded *entry = loaded;
    while (entry && entry->context != context)
        entry = entry->next;
    pthread_mutex_unlock(&loading);
    if (entry)
        return entry->function;

    CUmodule module;
    CUfunction function;
    if (cu.cuModuleLoadData(&module, ".version 7.0\n.target sm_50\n.address_size 64\n") ||
        cu.cuModuleGetFunction(&function, module, kernel_name) || !(entry = malloc(sizeof *entry)))
        return NULL;
    pthread_mutex_lock(&loading);
    *entry = (struct loaded){context, function, loaded};
    loaded = entry;
    pthread_mutex_unlock(&loading);
    return function;
}

struct matrix runtime_matrix(const void *address, int type, int64_t ld, int64_t stride,
                             int operation)
{
    return (struct matrix){
        .address = (uintptr_t)address,
        .row_step = operation == CUBLAS_OP_N ? 1 : ld,
        .col_step = operation == CUBLAS_OP_N ? ld : 1,
        .stride = stride,
        .type = type,
        .conjugate = operation == CUBLAS_OP_C,
    };
}

static struct scalar take_scalar(const struct product *product, const void *pointer)
{
    struct scalar scalar = {{0}};
    if (product->scalars_on_device)
        scalar.bits[0] = (uintptr_t)pointer;
    else
        memcpy(scalar.bits, pointer, element_size(product->scale_type));
    return scalar;
}

cublasStatus_t runtime_launch(struct product *product, const void *alpha, const void *beta,
                              CUstream stream)
{
    if (product->m < 0 || product->n < 0 || product->k < 0 || product->batch < 0 || !alpha || !beta)
        return CUBLAS_STATUS_INVALID_VALUE;
    if (!element_size(product->a.type) || product->b.type != product->a.type ||
        !element_size(product->d.type) || product->c.type != product->d.type ||
        !element_size(product->scale_type))
        return CUBLAS_STATUS_NOT_SUPPORTED;
    if (!product->m || !product->n || !product->batch)
        return CUBLAS_STATUS_SUCCESS;
    cublasStatus_t status = runtime_start();
    if (status != CUBLAS_STATUS_SUCCESS)
        return status;

    product->alpha = take_scalar(product, alpha);
    product->beta = take_scalar(product, beta);
    CUfunction kernel = kernel_here();
    void *args[] = {product};
    if (!kernel || cu.cuLaunchKernel(kernel, 1, 1, 1, 256, 1, 1, 0, stream, args, NULL))
        return CUBLAS_STATUS_EXECUTION_FAILED;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t runtime_launch_to_host(struct product *product, const void *alpha, const void *beta,
                                      CUstream stream, void *result)
{
    void *pinned;
    if (runtime_start() || cu.cuMemAllocHost(&pinned, sizeof(struct scalar)))
        return CUBLAS_STATUS_ALLOC_FAILED;
    product->d.address = (uintptr_t)pinned;
    cublasStatus_t status = runtime_launch(product, alpha, beta, stream);
    if (status == CUBLAS_STATUS_SUCCESS && cu.cuStreamSynchronize(stream))
        status = CUBLAS_STATUS_EXECUTION_FAILED;
    if (status == CUBLAS_STATUS_SUCCESS)
        memcpy(result, pinned, element_size(product->d.type));
    cu.cuMemFreeHost(pinned);
    return status;
}
