/* Batch normalisation, the one layer of common models for which PyTorch uses cuDNN's older API.
 * Nothing is computed, so a tensor's description is not kept. */
#include "handle.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters)

typedef const void *descriptor;

static struct stand_in kernel = {.name = "batch_norm_stand_in"};

#define LAUNCH(handle, ...)                                       \
    handle_launch(handle, &kernel, (const void *[]){__VA_ARGS__}, \
                  sizeof(const void *[]){__VA_ARGS__} / sizeof(void *))

CUDNN_API enum status cudnnCreateTensorDescriptor(descriptor *out)
{
    *out = "tensor";
    return SUCCESS;
}

CUDNN_API enum status cudnnSetTensorNdDescriptor(descriptor tensor, int type, int rank,
                                                 const int *sizes, const int *strides)
{
    return tensor && rank > 0 ? SUCCESS : BAD_PARAM;
}

CUDNN_API enum status cudnnDestroyTensorDescriptor(descriptor tensor)
{
    return SUCCESS;
}

CUDNN_API enum status cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize(
    struct handle *handle, int mode, int operations, descriptor x, descriptor z, descriptor y,
    descriptor scale, descriptor activation, size_t *bytes)
{
    *bytes = 0;
    return SUCCESS;
}

CUDNN_API enum status cudnnGetBatchNormalizationBackwardExWorkspaceSize(
    struct handle *handle, int mode, int operations, descriptor x, descriptor y, descriptor dy,
    descriptor dz, descriptor dx, descriptor scale, descriptor activation, size_t *bytes)
{
    *bytes = 0;
    return SUCCESS;
}

CUDNN_API enum status cudnnGetBatchNormalizationTrainingExReserveSpaceSize(struct handle *handle,
                                                                           int mode, int operations,
                                                                           descriptor activation,
                                                                           descriptor x,
                                                                           size_t *bytes)
{
    *bytes = 0;
    return SUCCESS;
}

CUDNN_API enum status cudnnBatchNormalizationForwardInference(
    struct handle *handle, int mode, const void *alpha, const void *beta, descriptor x_is,
    const void *x, descriptor y_is, void *y, descriptor scale_is, const void *scale,
    const void *bias, const void *mean, const void *variance, double epsilon)
{
    return LAUNCH(handle, x, y, scale, bias, mean, variance);
}

CUDNN_API enum status cudnnBatchNormalizationForwardTrainingEx(
    struct handle *handle, int mode, int operations, const void *alpha, const void *beta,
    descriptor x_is, const void *x, descriptor z_is, const void *z, descriptor y_is, void *y,
    descriptor scale_is, const void *scale, const void *bias, double momentum, void *running_mean,
    void *running_variance, double epsilon, void *mean, void *inverse_variance,
    descriptor activation, void *workspace, size_t workspace_bytes, void *reserve,
    size_t reserve_bytes)
{
    return LAUNCH(handle, x, z, y, scale, bias, running_mean, running_variance, mean,
                  inverse_variance);
}

CUDNN_API enum status cudnnBatchNormalizationBackwardEx(
    struct handle *handle, int mode, int operations, const void *data_alpha, const void *data_beta,
    const void *alpha, const void *beta, descriptor x_is, const void *x, descriptor y_is,
    const void *y, descriptor dy_is, const void *dy, descriptor dz_is, void *dz, descriptor dx_is,
    void *dx, descriptor scale_is, const void *scale, const void *bias, void *dscale, void *dbias,
    double epsilon, const void *mean, const void *inverse_variance, descriptor activation,
    void *workspace, size_t workspace_bytes, void *reserve, size_t reserve_bytes)
{
    return LAUNCH(handle, x, y, dy, dz, dx, scale, bias, dscale, dbias, mean, inverse_variance);
}

// NOLINTEND(misc-unused-parameters)
