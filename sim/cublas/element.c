/* element.c: numbers as the GPU stores them. */
#include <math.h>
#include <string.h>

#include "cublas/product.h"

size_t element_size(int type)
{
    switch (type) {
    case CUDA_R_8I:
        return 1;
    case CUDA_R_16F:
    case CUDA_R_16BF:
        return 2;
    case CUDA_R_32F:
    case CUDA_R_32I:
        return 4;
    case CUDA_R_64F:
    case CUDA_C_32F:
        return 8;
    case CUDA_C_64F:
        return 16;
    default:
        return 0;
    }
}

union element {
    int8_t i8;
    uint16_t u16;
    int32_t i32;
    uint32_t u32;
    float f32[2];
    double f64[2];
};

/* By hand, because compilers before GCC 12 have no _Float16 on x86. */
static double from_half(uint16_t bits)
{
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    double size = exponent ? ldexp(fraction + 1024, exponent - 25) : ldexp(fraction, -24);
    if (exponent == 31)
        size = fraction ? NAN : INFINITY;
    return bits >> 15 ? -size : size;
}

static uint16_t to_half(double value)
{
    int sign = signbit(value) ? 0x8000 : 0;
    double size = fabs(value);
    if (!(size < 65520))
        return sign | (isnan(value) ? 0x7e00 : 0x7c00);
    int exponent = size < 0x1p-14 ? -14 : ilogb(size);
    return sign | (((exponent + 14) << 10) + (int)rint(ldexp(size, 10 - exponent)));
}

double complex element_load(int type, const void *from)
{
    union element e = {0};
    memcpy(&e, from, element_size(type));
    switch (type) {
    case CUDA_R_8I:
        return e.i8;
    case CUDA_R_32I:
        return e.i32;
    case CUDA_R_16F:
        return from_half(e.u16);
    case CUDA_R_16BF:
        e.u32 = (uint32_t)e.u16 << 16;
        return e.f32[0];
    case CUDA_R_32F:
        return e.f32[0];
    case CUDA_R_64F:
        return e.f64[0];
    case CUDA_C_32F:
        return __builtin_complex((double)e.f32[0], (double)e.f32[1]);
    default:
        return __builtin_complex(e.f64[0], e.f64[1]);
    }
}

void element_store(int type, void *to, double complex value)
{
    union element e = {.f32 = {(float)creal(value), (float)cimag(value)}};
    switch (type) {
    case CUDA_R_8I:
        e.i8 = (int8_t)fmax(INT8_MIN, fmin(INT8_MAX, rint(creal(value))));
        break;
    case CUDA_R_32I:
        e.i32 = (int32_t)fmax(INT32_MIN, fmin(INT32_MAX, rint(creal(value))));
        break;
    case CUDA_R_16F:
        e.u16 = to_half(creal(value));
        break;
    case CUDA_R_16BF:
        e.u16 = isnan(e.f32[0]) ? 0x7fff : (e.u32 + 0x7fff + (e.u32 >> 16 & 1)) >> 16;
        break;
    case CUDA_R_64F:
    case CUDA_C_64F:
        e.f64[0] = creal(value);
        e.f64[1] = cimag(value);
        break;
    default:
        break;
    }
    memcpy(to, &e, element_size(type));
}
