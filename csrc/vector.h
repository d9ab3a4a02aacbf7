/* Arithmetic on LANES doubles at once, with the vector types of GCC and Clang.
 * The build compiles the same source once for each instruction set; only LANES differs. */
#pragma once
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if defined(__AVX512F__)
#define LANES 8
#elif defined(__AVX2__)
#define LANES 4
#else
#define LANES 2 /* SSE2 on x86-64, NEON on Arm */
#endif

/* Adding this rounds away a fraction, and leaves the whole part in the last bits of the sum. */
#define ROUND 0x1.8p52

#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 16")

typedef double vec __attribute__((vector_size(8 * LANES)));
typedef uint64_t bits __attribute__((vector_size(8 * LANES)));
typedef struct {
    vec re, im;
} cvec;

INLINE int min(int i, int j) { return i < j ? i : j; }
INLINE int divide_up(int i, int j) { return i / j + (i % j != 0); }
INLINE vec splat(double x) { return x - (vec){0}; }

/* p[0], p[stride], ... as one vector. Only `left` entries exist; later lanes are zero. */
INLINE vec load(const double *p, int stride, int left) {
    vec v = {0};
    if (stride == 1 && left >= LANES)
        memcpy(&v, p, sizeof v);
    else if (left >= LANES)
        UNROLL for (int i = 0; i < LANES; i++) v[i] = p[i * stride];
    else
        for (int i = 0; i < left; i++) v[i] = p[i * stride];
    return v;
}

/* p[0] += v[0], p[stride] += v[1], ... for the `left` entries that exist. */
INLINE void add_to(double *p, int stride, int left, vec v) {
    if (stride == 1 && left >= LANES) {
        v += load(p, 1, LANES);
        memcpy(p, &v, sizeof v);
    } else
        for (int i = 0; i < min(left, LANES); i++) p[i * stride] += v[i];
}

INLINE cvec times(cvec u, cvec v) {
    return (cvec){u.re * v.re - u.im * v.im, u.re * v.im + u.im * v.re};
}

/* sum + s v, for real s */
INLINE cvec add_scaled(cvec sum, double s, cvec v) {
    return (cvec){sum.re + s * v.re, sum.im + s * v.im};
}

/* exp(2 pi i t) = cos(2 pi t) + i sin(2 pi t), to 5e-16, for |t| < 2^50.
 *
 * Write 2t = n + r with n whole and |r| <= 1/2. Then exp(2 pi i t) = (-1)^n exp(i pi r).
 * The coefficients are Chebyshev fits, in r^2, of cos(pi r) and sin(pi r) / r. */
INLINE cvec turn(vec t) {
    static const double cosine[9] = {
        4.149564353942586e-06, -0.00010456655338748738, 0.0019295562724817132,
        -0.025806888737002202, 0.23533063012953284,     -1.335262768843447,
        4.058712126416497,     -4.934802200544676,      1.0};
    static const double sine[8] = {
        -2.113362735205297e-05, 0.0004659870158043378, -0.0073703643265304155, 0.08214587881631043,
        -0.599264528825224,     2.5501640398618677,    -5.1677127800497855,    3.1415926535897927};
    vec shifted = 2 * t + ROUND, r = 2 * t - (shifted - ROUND), r2 = r * r;
    bits sign = (bits)shifted << 63;
    vec c = splat(cosine[0]), s = splat(sine[0]);
    UNROLL for (int i = 1; i < 9; i++) c = c * r2 + cosine[i];
    UNROLL for (int i = 1; i < 8; i++) s = s * r2 + sine[i];
    return (cvec){(vec)((bits)c ^ sign), (vec)((bits)(s * r) ^ sign)};
}

/* exp(x), to 3e-16, with x held to [-100, 700]: smaller numbers would only slow later arithmetic.
 * Write x = n log 2 + r with n whole. Then exp(x) = 2^n exp(r), and r is small enough for Taylor. */
INLINE vec exponential(vec x) {
    bits low = (bits)(x < -100), high = (bits)(x > 700);
    x = (vec)(((bits)x & ~(low | high)) | ((bits)splat(-100) & low) | ((bits)splat(700) & high));
    vec shifted = x * 1.4426950408889634 + ROUND, n = shifted - ROUND;
    vec r = x - n * 0x1.62e42feep-1 - n * 0x1.a39ef35793c76p-33; /* log 2, in two parts */
    vec sum = splat(1);
    UNROLL for (int i = 13; i > 0; i--) sum = sum * (r * (1.0 / i)) + 1;
    return sum * (vec)(((bits)shifted + 1023) << 52);
}
