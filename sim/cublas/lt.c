/* lt.c: libcublasLt's descriptors and its product. */
#include <stdlib.h>
#include <string.h>

#include "cublas/runtime.h"

enum { ATTRIBUTES = 40 };

/* Both kinds of descriptor are an array of attributes. */
struct lt_layout {
    struct stamp stamp;
    int64_t value[ATTRIBUTES];
};

struct lt_operation {
    struct stamp stamp;
    int64_t value[ATTRIBUTES];
};

/* The size of each attribute, or 0 if there is none of that number. */
static size_t layout_attribute_size(int attribute)
{
    static const char sizes[] = {4, 4, 8, 8, 8, 4, 8, 8, 4};
    int count = runtime_major < 12 ? CUBLASLT_MATRIX_LAYOUT_BATCH_MODE : (int)sizeof sizes;
    return attribute >= 0 && attribute < count ? sizes[attribute] : 0;
}

static size_t operation_attribute_size(int attribute)
{
    static const char sizes[ATTRIBUTES] = {4, 4, 4, 4, 4, 4, 4, 4, 8, 0, 8, 8, 8,
                                           8, 8, 4, 0, 8, 8, 8, 8, 8, 4, 8, 8, 1,
                                           4, 0, 0, 0, 0, 4, 4, 4, 4, 4, 8, 4, 8};
    return attribute >= 0 && attribute < ATTRIBUTES ? sizes[attribute] : 0;
}

static cublasStatus_t set(int64_t *values, int attribute, size_t size, const void *value,
                          size_t bytes)
{
    if (!size || !value || bytes != size)
        return CUBLAS_STATUS_INVALID_VALUE;
    values[attribute] = 0;
    memcpy(&values[attribute], value, size);
    return CUBLAS_STATUS_SUCCESS;
}

static cublasStatus_t get(const int64_t *values, int attribute, size_t size, void *value,
                          size_t bytes, size_t *written)
{
    if (!size || (bytes ? !value || bytes != size : !written))
        return CUBLAS_STATUS_INVALID_VALUE;
    if (bytes)
        memcpy(value, &values[attribute], size);
    if (written)
        *written = size;
    return CUBLAS_STATUS_SUCCESS;
}

static cublasStatus_t created(const void *object)
{
    return object ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_ALLOC_FAILED;
}

static cublasStatus_t destroy(void *object)
{
    if (runtime_owns(object))
        free(object);
    return CUBLAS_STATUS_SUCCESS;
}

size_t cublasLtGetVersion(void)
{
    return (size_t)runtime_major * 10000;
}

cublasStatus_t cublasLtCreate(cublasLtHandle_t *handle)
{
    cublasStatus_t status = runtime_start();
    return status ? status : created(*handle = runtime_new(sizeof(struct stamp)));
}

cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle)
{
    return destroy(handle);
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t *layout, cudaDataType type,
                                          uint64_t rows, uint64_t cols, int64_t ld)
{
    *layout = runtime_new(sizeof **layout);
    if (*layout) {
        (*layout)->value[CUBLASLT_MATRIX_LAYOUT_TYPE] = type;
        (*layout)->value[CUBLASLT_MATRIX_LAYOUT_ROWS] = (int64_t)rows;
        (*layout)->value[CUBLASLT_MATRIX_LAYOUT_COLS] = (int64_t)cols;
        (*layout)->value[CUBLASLT_MATRIX_LAYOUT_LD] = ld;
        (*layout)->value[CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT] = 1;
    }
    return created(*layout);
}

cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t layout)
{
    return destroy(layout);
}

cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t layout,
                                                cublasLtMatrixLayoutAttribute_t attribute,
                                                const void *value, size_t bytes)
{
    if (!runtime_owns(layout))
        return CUBLAS_STATUS_INVALID_VALUE;
    return set(layout->value, attribute, layout_attribute_size(attribute), value, bytes);
}

cublasStatus_t cublasLtMatrixLayoutGetAttribute(cublasLtMatrixLayout_t layout,
                                                cublasLtMatrixLayoutAttribute_t attribute,
                                                void *value, size_t bytes, size_t *written)
{
    if (!runtime_owns(layout))
        return CUBLAS_STATUS_INVALID_VALUE;
    return get(layout->value, attribute, layout_attribute_size(attribute), value, bytes, written);
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t *operation,
                                        cublasComputeType_t compute, cudaDataType scale)
{
    *operation = runtime_new(sizeof **operation);
    if (*operation) {
        (*operation)->value[CUBLASLT_MATMUL_DESC_COMPUTE_TYPE] = compute;
        (*operation)->value[CUBLASLT_MATMUL_DESC_SCALE_TYPE] = scale;
        (*operation)->value[CUBLASLT_MATMUL_DESC_FILL_MODE] = CUBLAS_FILL_MODE_FULL;
        (*operation)->value[CUBLASLT_MATMUL_DESC_EPILOGUE] = CUBLASLT_EPILOGUE_DEFAULT;
    }
    return created(*operation);
}

cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t operation)
{
    return destroy(operation);
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t operation,
                                              cublasLtMatmulDescAttributes_t attribute,
                                              const void *value, size_t bytes)
{
    if (!runtime_owns(operation))
        return CUBLAS_STATUS_INVALID_VALUE;
    return set(operation->value, attribute, operation_attribute_size(attribute), value, bytes);
}

cublasStatus_t cublasLtMatmulDescGetAttribute(cublasLtMatmulDesc_t operation,
                                              cublasLtMatmulDescAttributes_t attribute, void *value,
                                              size_t bytes, size_t *written)
{
    if (!runtime_owns(operation))
        return CUBLAS_STATUS_INVALID_VALUE;
    return get(operation->value, attribute, operation_attribute_size(attribute), value, bytes,
               written);
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t *preference)
{
    return created(*preference = runtime_new(sizeof(struct stamp)));
}

cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t preference)
{
    return destroy(preference);
}

/* There is one algorithm and it needs no workspace, so it meets any preference. */
cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t preference,
                                                    cublasLtMatmulPreferenceAttributes_t attribute,
                                                    const void *value, size_t bytes)
{
    bool valid = runtime_owns(preference) && attribute >= 0 && value && bytes;
    return valid ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_INVALID_VALUE;
}

/* False unless the layout, transposed as `operation` says, is `rows` by `cols`. */
static bool describe(struct matrix *matrix, const void *address, const struct lt_layout *layout,
                     int64_t operation, int64_t rows, int64_t cols, int64_t batch)
{
    const int64_t *value = layout->value;
    int64_t order = value[CUBLASLT_MATRIX_LAYOUT_ORDER], ld = value[CUBLASLT_MATRIX_LAYOUT_LD];
    bool transposed = (operation != CUBLAS_OP_N) != (order == CUBLASLT_ORDER_ROW);
    *matrix = runtime_matrix(address, (int)value[CUBLASLT_MATRIX_LAYOUT_TYPE], ld,
                             value[CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET],
                             transposed ? CUBLAS_OP_T : CUBLAS_OP_N);
    matrix->conjugate = operation == CUBLAS_OP_C;
    matrix->indirect = value[CUBLASLT_MATRIX_LAYOUT_BATCH_MODE];
    return operation <= CUBLAS_OP_C &&
           value[CUBLASLT_MATRIX_LAYOUT_ROWS] == (operation ? cols : rows) &&
           value[CUBLASLT_MATRIX_LAYOUT_COLS] == (operation ? rows : cols) &&
           value[CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT] == batch &&
           (ld == 0 || ld >= (transposed ? cols : rows));
}

/* Everything but the scalars. `layouts` and `addresses` are those of A, B, C and D. */
static cublasStatus_t plan(struct product *p, cublasLtHandle_t handle,
                           cublasLtMatmulDesc_t operation, const cublasLtMatrixLayout_t layouts[4],
                           const void *const addresses[4])
{
    if (!runtime_understands(handle)) /* A libcublas handle serves too. */
        return CUBLAS_STATUS_NOT_INITIALIZED;
    for (int i = 0; i < 4; i++) {
        if (!runtime_owns(operation) || !runtime_owns(layouts[i]))
            return CUBLAS_STATUS_INVALID_VALUE;
        if (layouts[i]->value[CUBLASLT_MATRIX_LAYOUT_ORDER] > CUBLASLT_ORDER_ROW ||
            layouts[i]->value[CUBLASLT_MATRIX_LAYOUT_PLANE_OFFSET])
            return CUBLAS_STATUS_NOT_SUPPORTED;
    }
    const int64_t *value = operation->value;
    int64_t transa = value[CUBLASLT_MATMUL_DESC_TRANSA],
            transb = value[CUBLASLT_MATMUL_DESC_TRANSB];
    int64_t epilogue = value[CUBLASLT_MATMUL_DESC_EPILOGUE],
            fill = value[CUBLASLT_MATMUL_DESC_FILL_MODE];
    int known = CUBLASLT_EPILOGUE_DEFAULT | CUBLASLT_EPILOGUE_RELU | CUBLASLT_EPILOGUE_BIAS |
                CUBLASLT_EPILOGUE_GELU;
    if (epilogue & ~known || value[CUBLASLT_MATMUL_DESC_TRANSC] ||
        value[CUBLASLT_MATMUL_DESC_POINTER_MODE] > CUBLAS_POINTER_MODE_DEVICE ||
        (fill != CUBLAS_FILL_MODE_FULL && fill != CUBLAS_FILL_MODE_LOWER))
        return CUBLAS_STATUS_NOT_SUPPORTED;

    *p = (struct product){
        .m = layouts[3]->value[CUBLASLT_MATRIX_LAYOUT_ROWS],
        .n = layouts[3]->value[CUBLASLT_MATRIX_LAYOUT_COLS],
        .k = layouts[0]->value[transa ? CUBLASLT_MATRIX_LAYOUT_ROWS : CUBLASLT_MATRIX_LAYOUT_COLS],
        .batch = (int32_t)layouts[3]->value[CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT],
        .bias = epilogue & CUBLASLT_EPILOGUE_BIAS ? value[CUBLASLT_MATMUL_DESC_BIAS_POINTER] : 0,
        .scale_type = (int32_t)value[CUBLASLT_MATMUL_DESC_SCALE_TYPE],
        .epilogue = (int32_t)epilogue,
        .scalars_on_device = value[CUBLASLT_MATMUL_DESC_POINTER_MODE],
        .lower_only = fill == CUBLAS_FILL_MODE_LOWER,
    };
    bool valid = describe(&p->a, addresses[0], layouts[0], transa, p->m, p->k, p->batch) &&
                 describe(&p->b, addresses[1], layouts[1], transb, p->k, p->n, p->batch) &&
                 describe(&p->c, addresses[2], layouts[2], CUBLAS_OP_N, p->m, p->n, p->batch) &&
                 describe(&p->d, addresses[3], layouts[3], CUBLAS_OP_N, p->m, p->n, p->batch);
    return valid ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_INVALID_VALUE;
}

cublasStatus_t
cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation,
                               cublasLtMatrixLayout_t layout_a, cublasLtMatrixLayout_t layout_b,
                               cublasLtMatrixLayout_t layout_c, cublasLtMatrixLayout_t layout_d,
                               cublasLtMatmulPreference_t preference, int wanted,
                               cublasLtMatmulHeuristicResult_t results[], int *found)
{
    if (!runtime_owns(preference) || wanted < 1)
        return CUBLAS_STATUS_INVALID_VALUE;
    struct product product;
    cublasLtMatrixLayout_t layouts[] = {layout_a, layout_b, layout_c, layout_d};
    cublasStatus_t status = plan(&product, handle, operation, layouts, (const void *[4]){0});
    results[0] = (cublasLtMatmulHeuristicResult_t){.state = status, .wavesCount = 1};
    *found = status == CUBLAS_STATUS_SUCCESS;
    return status;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation,
                              const void *alpha, const void *a, cublasLtMatrixLayout_t layout_a,
                              const void *b, cublasLtMatrixLayout_t layout_b, const void *beta,
                              const void *c, cublasLtMatrixLayout_t layout_c, void *d,
                              cublasLtMatrixLayout_t layout_d, const cublasLtMatmulAlgo_t *algo,
                              void *workspace, size_t workspace_bytes, CUstream stream)
{
    (void)algo;
    if (workspace_bytes && !workspace)
        return CUBLAS_STATUS_INVALID_VALUE;
    struct product product;
    cublasLtMatrixLayout_t layouts[] = {layout_a, layout_b, layout_c, layout_d};
    cublasStatus_t status =
        plan(&product, handle, operation, layouts, (const void *[]){a, b, c, d});
    return status ? status : runtime_launch(&product, alpha, beta, stream);
}
