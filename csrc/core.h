/* What the C files share. Forward passes put points in the lanes of a vector, and backward passes
 * put features there. So no sum runs across lanes, and no two threads write the same entry. */
#pragma once
#include "vector.h"

#include "minipinn.h"

#define BLOCK 64 /* features or points handled together, so that their tables stay in cache */

typedef struct {
    mp_network net;
    mp_operators ops;
    mp_points points;
    double *F;            /* forward: the values; features: the Jacobian */
    size_t stride;        /* features */
    const double *G;      /* backward and features */
    mp_gradient gradient; /* backward */
} job;

/* LANES features: their frequencies and growth rates, and c = a - i b. */
typedef struct {
    vec w[MP_MAX_D], g[MP_MAX_D];
    cvec c;
} features;

/* C[o][k] = sigma_o(z_k) c_k for a block of features. */
typedef struct {
    double re[MP_MAX_Q][BLOCK], im[MP_MAX_Q][BLOCK];
} amplitudes;

/* All that the chain rule needs to know of the points, for one operator and LANES features. */
typedef struct {
    cvec S;           /* sum_i G_i exp(z.x_i) */
    cvec T[MP_MAX_D]; /* sum_i G_i exp(z.x_i) x_il */
} moments;

/* symbol.c */
features load_features(mp_network net, int k);
void apply_symbols(const job *task, int k, amplitudes *C);
void chain_rule(const job *task, int k, const moments *sums);

/* scattered.c and grid.c. Each does vectors begin <= v < end, of points or of features. */
typedef void kernel(const job *task, int begin, int end);
kernel scattered_forward, scattered_backward, scattered_features, grid_forward, grid_backward;
size_t grid_scratch(const job *task);
void grid_unfold(const job *task, double *F);
void grid_fold(const job *task, double *folded);

/* threads.c */
void parallel(kernel *work, const job *task, int count, int threads, int pieces);

/* exp(2 pi i v.s) for LANES vectors v and one vector s, each with d entries. Either can be the
 * frequency, and the other the point. */
INLINE cvec wave(const vec *v, const double *s, int d) {
    vec t = v[0] * s[0];
    UNROLL for (int l = 1; l < MP_MAX_D; l++) if (l < d) t += v[l] * s[l];
    return turn(t);
}

/* x[l] = coordinate l of points i, ..., i + LANES - 1. */
INLINE void load_points(mp_points points, int d, int i, vec x[MP_MAX_D]) {
    for (int l = 0; l < MP_MAX_D; l++)
        x[l] = l < d ? load(points.x + (size_t)i * d + l, d, points.n - i) : splat(0);
}
