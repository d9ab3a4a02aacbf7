/* Any points. Each exp(z_k.x_i) is computed, used by every operator and forgotten, so the
 * points-by-width matrix never exists. */
#include "core.h"

/* F[o, i] += Re sum_k C[o, k] exp(z_k.x_i) */
void scattered_forward(const job *task, int begin, int end) {
    int m = task->net.m, d = task->net.d, n = task->points.n;
    for (int k = 0; k < m; k += BLOCK) {
        int count = min(BLOCK, m - k);
        const double *w = task->net.w + (size_t)k * d;
        amplitudes C;
        apply_symbols(task, k, &C);
        for (int i = begin * LANES; i < end * LANES; i += LANES) {
            vec x[MP_MAX_D];
            cvec E[BLOCK];
            load_points(task->points, d, i, x);
            for (int j = 0; j < count; j++) E[j] = wave(x, w + j * d, d);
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
