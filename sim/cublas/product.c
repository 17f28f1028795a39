/* product.c: what a product costs and, if it is small, what it computes. */
#include "cublas/product.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Each TILE x TILE block of the output reads its own rows of A and columns of B. */
enum { TILE = 128 };
/* A product of more multiply-adds than this costs its time, and writes zeros. */
#define LARGEST_COMPUTED 0x1p26

#define KERNEL_CALLS(X) X(read) X(write) X(zero) X(untouched) X(touch) X(tensor_map) X(flops)
#define MEMBER(name) __typeof__(simgpu_##name) *name;
static struct {
    KERNEL_CALLS(MEMBER)
} sim;

/* One matrix as runs of adjacent elements. */
struct runs {
    uint64_t address;
    int64_t count, length, pitch; /* `pitch` is in bytes */
    size_t element;
    bool along_rows;
};

static struct runs runs_of(struct simgpu_work *work, const struct matrix *matrix, int64_t index,
                           int64_t rows, int64_t cols)
{
    int64_t element = (int64_t)element_size(matrix->type);
    uint64_t address = matrix->address + index * matrix->stride * element;
    if (matrix->indirect)
        sim.read(work, &address, matrix->address + index * sizeof address, sizeof address);
    if (matrix->row_step == 1)
        return (struct runs){address, cols, rows, matrix->col_step * element, element, false};
    return (struct runs){address, rows, cols, matrix->row_step * element, element, true};
}

static struct runs joined(struct runs runs)
{
    if (runs.pitch == runs.length * (int64_t)runs.element) {
        runs.length *= runs.count;
        runs.count = 1;
    }
    return runs;
}

static void touch(struct simgpu_work *work, struct runs runs, int64_t rereads)
{
    runs = joined(runs);
    if (runs.count && runs.length)
        sim.tensor_map(work, runs.address);
    for (int64_t i = 0; i < runs.count && runs.length; i++)
        sim.touch(work, runs.address + i * runs.pitch, runs.length * runs.element, rereads);
}

static void zero(struct simgpu_work *work, struct runs runs)
{
    runs = joined(runs);
    for (int64_t i = 0; i < runs.count; i++)
        sim.zero(work, runs.address + i * runs.pitch, runs.length * runs.element);
}

static bool untouched(struct simgpu_work *work, struct runs runs)
{
    runs = joined(runs);
    for (int64_t i = 0; i < runs.count && runs.length; i++)
        if (!sim.untouched(work, runs.address + i * runs.pitch, runs.length * runs.element))
            return false;
    return true;
}

static void *allocate(size_t count, size_t size)
{
    void *memory = calloc(count ? count : 1, size ? size : 1);
    if (!memory)
        abort();
    return memory;
}

/* The matrix's values, column after column. The caller frees them. */
static double complex *load(struct simgpu_work *work, const struct matrix *matrix, struct runs runs)
{
    double complex *values = allocate(runs.count * runs.length, sizeof *values);
    char *bytes = allocate(runs.length, runs.element);
    for (int64_t i = 0; i < runs.count && runs.length; i++) {
        sim.read(work, bytes, runs.address + i * runs.pitch, runs.length * runs.element);
        for (int64_t j = 0; j < runs.length; j++) {
            double complex value = element_load(matrix->type, bytes + j * runs.element);
            int64_t at = runs.along_rows ? j * runs.count + i : i * runs.length + j;
            values[at] = matrix->conjugate ? conj(value) : value;
        }
    }
    free(bytes);
    return values;
}

/* `values` is column after column. */
static void store(struct simgpu_work *work, const struct product *p, struct runs runs,
                  const double complex *values)
{
    char *bytes = allocate(runs.length, runs.element);
    for (int64_t i = 0; i < runs.count; i++) {
        int64_t first = p->lower_only && !runs.along_rows ? i : 0;
        int64_t end = p->lower_only && runs.along_rows && i < runs.length ? i + 1 : runs.length;
        for (int64_t j = first; j < end; j++)
            element_store(p->d.type, bytes + j * runs.element,
                          values[runs.along_rows ? j * runs.count + i : i * runs.length + j]);
        if (first < end)
            sim.write(work, runs.address + i * runs.pitch + first * runs.element,
                      bytes + first * runs.element, (end - first) * runs.element);
    }
    free(bytes);
}

/* cuBLAS picks a kernel by alignment, and perhaps by leading dimension and by whether it works in
 * place. Kernels add in different orders, so here all of those change the order too. */
static int64_t first_term(const struct product *p)
{
    const struct matrix *matrices[] = {&p->a, &p->b, &p->c, &p->d};
    uint64_t choice = p->c.address == p->d.address;
    for (int i = 0; i < 4; i++)
        choice = choice * 31 + __builtin_ctzll(matrices[i]->address | 256) + matrices[i]->row_step +
                 matrices[i]->col_step;
    return p->k ? (int64_t)(choice % p->k) : 0;
}

/* sums += column * factor, rounded at each step as the accumulator's type would.
 * Its arrays are private, and checking each access would make the tests many times slower. */
__attribute__((no_sanitize("thread", "address", "undefined"))) static void
accumulate(double complex *restrict sums, const double complex *restrict column,
           double complex factor, int64_t count, bool single)
{
    double c = creal(factor), d = cimag(factor);
    for (int64_t i = 0; i < count; i++) {
        double a = creal(column[i]), b = cimag(column[i]);
        double real = creal(sums[i]) + (a * c - b * d),
               imaginary = cimag(sums[i]) + (b * c + a * d);
        if (single) {
            real = (float)real;
            imaginary = (float)imaginary;
        }
        sums[i] = __builtin_complex(real, imaginary);
    }
}

static double complex activate(int epilogue, double complex value)
{
    double x = creal(value);
    if (epilogue & CUBLASLT_EPILOGUE_RELU)
        return fmax(x, 0);
    if (epilogue & CUBLASLT_EPILOGUE_GELU)
        return x / 2 * (1 + tanh(sqrt(2 / M_PI) * (x + 0.044715 * x * x * x)));
    return value;
}

/* One product of the batch. What a zero alpha or beta leaves unread has no runs. */
struct instance {
    struct runs a, b, c, d, bias;
    double complex alpha, beta;
};

static void compute(struct simgpu_work *work, const struct product *p, const struct instance *one)
{
    double complex *a = load(work, &p->a, one->a), *b = load(work, &p->b, one->b);
    double complex *c = load(work, &p->c, one->c);
    double complex *bias = load(work, &p->d, one->bias);
    double complex *d = allocate(p->m * p->n, sizeof *d);
    int64_t first = first_term(p), terms = one->alpha != 0 ? p->k : 0;
    bool single =
        p->scale_type != CUDA_R_64F && p->scale_type != CUDA_C_64F && p->scale_type != CUDA_R_32I;

    for (int64_t col = 0; col < p->n; col++) {
        double complex *sums = d + col * p->m;
        for (int64_t done = 0; done < terms; done++) {
            int64_t term = (first + done) % terms;
            accumulate(sums, a + term * p->m, b[col * p->k + term], p->m, single);
        }
        for (int64_t row = 0; row < p->m; row++) {
            double complex value = one->alpha * sums[row] + (p->bias ? bias[row] : 0);
            if (one->beta != 0)
                value += one->beta * c[col * p->m + row];
            sums[row] = activate(p->epilogue, value);
        }
    }
    store(work, p, one->d, d);
    free(a);
    free(b);
    free(c);
    free(d);
    free(bias);
}

static double complex value_of(struct simgpu_work *work, const struct product *p, struct scalar s)
{
    if (p->scalars_on_device)
        sim.read(work, s.bits, s.bits[0], element_size(p->scale_type));
    return element_load(p->scale_type, s.bits);
}

static void run(struct simgpu_work *work, const void *args, void *user)
{
    (void)user;
    struct product p;
    memcpy(&p, args, sizeof p);
    struct instance one = {.alpha = value_of(work, &p, p.alpha),
                           .beta = value_of(work, &p, p.beta)};
    double terms = (double)p.m * (double)p.n * (double)p.k * (double)p.batch;
    bool is_complex = p.d.type == CUDA_C_32F || p.d.type == CUDA_C_64F;

    sim.flops(work, terms * (is_complex ? 8 : 2), element_size(p.a.type) <= 2 ? 16 : 32);
    if (p.bias)
        one.bias = (struct runs){p.bias, 1, p.m, 0, element_size(p.d.type), false};
    for (int64_t i = 0; i < p.batch; i++) {
        if (one.alpha != 0) {
            one.a = runs_of(work, &p.a, i, p.m, p.k);
            one.b = runs_of(work, &p.b, i, p.k, p.n);
        }
        if (one.beta != 0)
            one.c = runs_of(work, &p.c, i, p.m, p.n);
        one.d = runs_of(work, &p.d, i, p.m, p.n);

        int64_t tiles_across = (p.n + TILE - 1) / TILE, tiles_down = (p.m + TILE - 1) / TILE;
        touch(work, one.a, tiles_across);
        touch(work, one.b, tiles_down);
        touch(work, one.bias, tiles_across);
        touch(work, one.c, 1);
        touch(work, one.d, 1);

        if (terms > LARGEST_COMPUTED ||
            (!p.lower_only && (untouched(work, one.a) || untouched(work, one.b)) &&
             untouched(work, one.c) && untouched(work, one.bias)))
            zero(work, one.d);
        else
            compute(work, &p, &one);
    }
}

void product_register(const char *kernel_name)
{
#define FIND(name) sim.name = SIMGPU_FIND(simgpu_##name);
    KERNEL_CALLS(FIND)
    static const struct simgpu_param param = {0, sizeof(struct product)};
    struct simgpu_kernel kernel = {
        .name = kernel_name, .params = &param, .param_count = 1, .run = run};
    SIMGPU_FIND(simgpu_register_kernel)(&kernel);
}
