/* Any points. Each exp(z_k.x_i) is computed, used by every operator and forgotten, so the
 * points-by-width matrix exists only when it is asked for, as a Jacobian. */
#include "core.h"

/* E[j] = exp(z.x) for features k, ..., k + count - 1, at points i, ..., i + LANES - 1. */
INLINE void exponentials(const job *task, int k, int count, int i, cvec *E) {
    int d = task->net.d;
    vec x[MP_MAX_D];
    load_points(task->points, d, i, x);
    for (int j = 0; j < count; j++) E[j] = wave(x, task->net.w + (size_t)(k + j) * d, d);
    for (int j = 0; task->net.g && j < count; j++) {
        const double *g = task->net.g + (size_t)(k + j) * d;
        vec exponent = {0};
        for (int l = 0; l < d; l++) exponent += g[l] * (x[l] - (g[l] > 0 ? 1.0 : -1.0));
        vec size = exponential(exponent);
        E[j] = (cvec){size * E[j].re, size * E[j].im};
    }
}

/* F[o, i] += Re sum_k C[o, k] exp(z_k.x_i) */
void scattered_forward(const job *task, int begin, int end) {
    int m = task->net.m, n = task->points.n;
    for (int k = 0; k < m; k += BLOCK) {
        int count = min(BLOCK, m - k);
        amplitudes C;
        apply_symbols(task, k, &C);
        for (int i = begin * LANES; i < end * LANES; i += LANES) {
            cvec E[BLOCK];
            exponentials(task, k, count, i, E);
            for (int o = 0; o < task->ops.q; o++) {
                vec cosines = {0}, sines = {0};
                for (int j = 0; j < count; j++) {
                    cosines += C.re[o][j] * E[j].re;
                    sines += C.im[o][j] * E[j].im;
                }
                add_to(task->F + (size_t)o * n + i, 1, n - i, cosines - sines);
            }
        }
    }
}

/* S[o, k] = sum_i G[o, i] exp(z_k.x_i), and T[o, k, l] the same with a factor x_il. */
void scattered_backward(const job *task, int begin, int end) {
    int d = task->net.d, n = task->points.n;
    for (int k = begin * LANES; k < end * LANES; k += LANES) {
        features f = load_features(task->net, k);
        moments sums[MP_MAX_Q];
        memset(sums, 0, task->ops.q * sizeof *sums);
        for (int i = 0; i < n; i += BLOCK) {
            int count = min(BLOCK, n - i);
            const double *x = task->points.x + (size_t)i * d;
            cvec E[BLOCK];
            for (int j = 0; j < count; j++) E[j] = wave(f.w, x + j * d, d);
            for (int o = 0; o < task->ops.q; o++) {
                const double *G = task->G + (size_t)o * n + i;
                moments sum = sums[o];
                for (int j = 0; j < count; j++) {
                    sum.S = add_scaled(sum.S, G[j], E[j]);
                    UNROLL for (int l = 0; l < MP_MAX_D; l++)
                        if (l < d) sum.T[l] = add_scaled(sum.T[l], G[j] * x[j * d + l], E[j]);
                }
                sums[o] = sum;
            }
        }
        chain_rule(task, k, sums);
    }
}

/* J[k, i] + i J[m + k, i] += sum_o G[o, i] C[o, k] exp(z_k.x_i) */
void scattered_features(const job *task, int begin, int end) {
    int m = task->net.m, n = task->points.n;
    for (int k = begin * LANES; k < end * LANES; k += LANES) {
        int count = min(LANES, m - k);
        amplitudes C;
        apply_symbols(task, k, &C);
        for (int i = 0; i < n; i += LANES) {
            cvec E[LANES];
            vec G[MP_MAX_Q];
            exponentials(task, k, count, i, E);
            for (int o = 0; o < task->ops.q; o++) G[o] = load(task->G + (size_t)o * n + i, 1, n - i);
            for (int j = 0; j < count; j++) {
                cvec factor = {0};
                for (int o = 0; o < task->ops.q; o++) {
                    factor.re += C.re[o][j] * G[o];
                    factor.im += C.im[o][j] * G[o];
                }
                cvec entry = times(factor, E[j]);
                add_to(task->F + (k + j) * task->stride + i, 1, n - i, entry.re);
                add_to(task->F + (m + k + j) * task->stride + i, 1, n - i, entry.im);
            }
        }
    }
}
