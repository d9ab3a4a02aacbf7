/* Tensor grids, seen as parallel lines of evenly spaced points x_i +- s_j step, s_j = j + 1/2.
 * The exponential separates:
 *
 *   exp(z.(x_i +- s_j step)) = E_i (cos_j +- i sin_j),    E_i = exp(z.x_i)
 *
 * So trigonometry is needed once a line, not once a point, and the rest is a matrix product.
 * Cosine is even and sine is odd, so one product serves the points on both sides of the centre. */
#include "core.h"

/* table[j] = cos_j + i sin_j, each entry from the last by one rotation. Rounding errors add up
 * along the table, which is why lines are short (MP_MAX_HALF). */
static void offsets(const job *task, const features *f, cvec *table) {
    double half_step[MP_MAX_D] = {0};
    for (int l = 0; l < task->net.d; l++) half_step[l] = task->points.step[l] / 2;
    cvec rotation = wave(f->w, task->points.step, task->net.d);
    table[0] = wave(f->w, half_step, task->net.d);
    for (int j = 1; j < task->points.half; j++) table[j] = times(table[j - 1], rotation);
}

/* MP_TILE rows of two matrix products, whose sums stay in registers. Most time is spent here.
 *   out[r].re = sum_j P[r, j] v[j].re,    out[r].im = sum_j Q[r, j] v[j].im     */
INLINE void product(const double *P, const double *Q, const cvec *v, int count, cvec *out) {
    cvec sum[MP_TILE] = {0};
    for (int j = 0; j < count; j++)
        UNROLL for (int r = 0; r < MP_TILE; r++) {
            sum[r].re += P[r * BLOCK + j] * v[j].re;
            sum[r].im += Q[r * BLOCK + j] * v[j].im;
        }
    UNROLL for (int r = 0; r < MP_TILE; r++) out[r] = sum[r];
}

/* Where the forward pass keeps its two sums for operator o, offset j and LANES lines from i on. */
static double *forward_sums(const job *task, int i, int o, int j) {
    return task->F + (((size_t)(i / LANES) * task->ops.q + o) * task->points.half + j) * 2 * LANES;
}

/* With A_ik = C_k E_ik:   even_ij = sum_k cos_jk Re A_ik,   odd_ij = sum_k sin_jk Im A_ik */
void grid_forward(const job *task, int begin, int end) {
    int m = task->net.m, d = task->net.d, half = task->points.half;
    for (int k = 0; k < m; k += BLOCK) {
        int count = min(BLOCK, m - k);
        amplitudes C;
        apply_symbols(task, k, &C);
        _Alignas(vec) double cosines[MP_MAX_HALF * BLOCK], sines[MP_MAX_HALF * BLOCK];
        for (int c = 0; c < count; c += LANES) {
            features f = load_features(task->net, k + c);
            cvec table[MP_MAX_HALF];
            offsets(task, &f, table);
            for (int j = 0; j < half; j++) {
                memcpy(cosines + j * BLOCK + c, &table[j].re, sizeof(vec));
                memcpy(sines + j * BLOCK + c, &table[j].im, sizeof(vec));
            }
        }
        for (int i = begin * LANES; i < end * LANES; i += LANES) {
            vec x[MP_MAX_D];
            cvec E[BLOCK], A[BLOCK], sums[MP_TILE];
            load_points(task->points, d, i, x);
            for (int c = 0; c < count; c++) E[c] = wave(x, task->net.w + (size_t)(k + c) * d, d);
            for (int o = 0; o < task->ops.q; o++) {
                for (int c = 0; c < count; c++)
                    A[c] = times((cvec){splat(C.re[o][c]), splat(C.im[o][c])}, E[c]);
                for (int j = 0; j < half; j += MP_TILE) {
                    product(cosines + j * BLOCK, sines + j * BLOCK, A, count, sums);
                    for (int r = 0; r < MP_TILE; r++) {
                        add_to(forward_sums(task, i, o, j + r), 1, LANES, sums[r].re);
                        add_to(forward_sums(task, i, o, j + r) + LANES, 1, LANES, sums[r].im);
                    }
                }
            }
        }
    }
}

/* F(x_i +- s_j step) += even_ij -+ odd_ij */
void grid_unfold(const job *task, double *F) {
    int n = task->points.n, half = task->points.half;
    for (int o = 0; o < task->ops.q; o++)
        for (int i = 0; i < n; i++) {
            double *middle = F + (2 * ((size_t)o * n + i) + 1) * half;
            const double *even = forward_sums(task, i, o, 0) + i % LANES, *odd = even + LANES;
            for (int j = 0; j < half; j++) {
                middle[j] += even[2 * LANES * j] - odd[2 * LANES * j];
                middle[-j - 1] += even[2 * LANES * j] + odd[2 * LANES * j];
            }
        }
}

/* The entries in the even or the odd part of one operator, a row of BLOCK for each line, with
 * spare rows to round the lines up to whole tiles or vectors. */
_Static_assert(MP_MAX_HALF <= BLOCK, "half a line must fit in a row");
static size_t part_size(mp_points points) { return ((size_t)points.n + MP_TILE + LANES) * BLOCK; }

size_t grid_scratch(const job *task) { return 2 * task->ops.q * part_size(task->points); }

/* The adjoint of grid_unfold:   even_ij, odd_ij = G(x_i + s_j step) +- G(x_i - s_j step) */
void grid_fold(const job *task, double *folded) {
    int n = task->points.n, half = task->points.half;
    for (int o = 0; o < task->ops.q; o++)
        for (int i = 0; i < n; i++) {
            const double *middle = task->G + (2 * ((size_t)o * n + i) + 1) * half;
            double *even = folded + 2 * o * part_size(task->points) + (size_t)i * BLOCK;
            double *odd = even + part_size(task->points);
            for (int j = 0; j < half; j++) {
                even[j] = middle[j] + middle[-j - 1];
                odd[j] = middle[j] - middle[-j - 1];
            }
        }
}

/* Sum along each line first, then over the lines. task->G comes from grid_fold.
 *
 *   B_i = sum_j even_ij cos_j + i odd_ij sin_j            S   = sum_i E_i B_i
 *   M_i = sum_j s_j (odd_ij cos_j + i even_ij sin_j)      T_l = sum_i E_i (x_il B_i + step_l M_i) */
void grid_backward(const job *task, int begin, int end) {
    mp_points points = task->points;
    int d = task->net.d;
    for (int k = begin * LANES; k < end * LANES; k += LANES) {
        features f = load_features(task->net, k);
        cvec table[MP_MAX_HALF], s_table[MP_MAX_HALF];
        offsets(task, &f, table);
        for (int j = 0; j < points.half; j++) s_table[j] = add_scaled((cvec){0}, j + 0.5, table[j]);
        moments sums[MP_MAX_Q];
        memset(sums, 0, task->ops.q * sizeof *sums);
        for (int i = 0; i < points.n; i += MP_TILE) {
            int count = min(MP_TILE, points.n - i);
            const double *x = points.x + (size_t)i * d;
            cvec E[MP_TILE], B[MP_TILE], M[MP_TILE];
            for (int r = 0; r < count; r++) E[r] = wave(f.w, x + r * d, d);
            for (int o = 0; o < task->ops.q; o++) {
                const double *even = task->G + 2 * o * part_size(points) + (size_t)i * BLOCK;
                const double *odd = even + part_size(points);
                product(even, odd, table, points.half, B);
                for (int r = 0; r < count; r++) {
                    B[r] = times(E[r], B[r]);
                    sums[o].S = add_scaled(sums[o].S, 1, B[r]);
                }
                if (!task->gradient.w) continue;
                product(odd, even, s_table, points.half, M);
                cvec EM = {0};
                for (int r = 0; r < count; r++) EM = add_scaled(EM, 1, times(E[r], M[r]));
                for (int l = 0; l < d; l++) {
                    cvec T = add_scaled(sums[o].T[l], points.step[l], EM);
                    for (int r = 0; r < count; r++) T = add_scaled(T, x[r * d + l], B[r]);
                    sums[o].T[l] = T;
                }
            }
        }
        chain_rule(task, k, sums);
    }
}
