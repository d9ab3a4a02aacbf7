/* Derivatives without autodiff. On exp(z.x), d/dx_l is multiplication by z_l = 2 pi i w_l,
 * so an operator is multiplication by a polynomial in z: its symbol. */
#include "core.h"

#define TWO_PI 6.283185307179586
#define VALUE (-1)

/* Features k, ..., k + LANES - 1. Lanes past the last feature have c = 0. */
features load_features(mp_network net, int k) {
    int left = net.m - k;
    features f = {.c = {load(net.a + k, 1, left), -load(net.b + k, 1, left)}};
    for (int l = 0; l < net.d; l++) {
        f.w[l] = load(net.w + (size_t)k * net.d + l, net.d, left);
        if (net.g) f.g[l] = load(net.g + (size_t)k * net.d + l, net.d, left);
    }
    return f;
}

/* sigma_o(z) if by == VALUE, and d sigma_o / d z_by otherwise. */
static cvec symbol(const job *task, int o, const features *f, int by) {
    mp_operators ops = task->ops;
    cvec sum = {0};
    for (int t = 0; t < ops.terms; t++) {
        const int *order = ops.orders + t * task->net.d;
        double weight = ops.weights[o * ops.terms + t] * (by == VALUE ? 1 : order[by]);
        if (weight == 0) continue;
        cvec monomial = {splat(1), splat(0)};
        for (int l = 0; l < task->net.d; l++)
            for (int power = l == by; power < order[l]; power++)
                monomial = times(monomial, (cvec){f->g[l], TWO_PI * f->w[l]});
        sum = add_scaled(sum, weight, monomial);
    }
    return sum;
}

/* C[o][j] = sigma_o(z) c for the block of features that starts at k. */
void apply_symbols(const job *task, int k, amplitudes *C) {
    for (int j = 0; j < min(BLOCK, task->net.m - k); j += LANES) {
        features f = load_features(task->net, k + j);
        for (int o = 0; o < task->ops.q; o++) {
            cvec product = times(symbol(task, o, &f, VALUE), f.c);
            memcpy(&C->re[o][j], &product.re, sizeof(vec));
            memcpy(&C->im[o][j], &product.im, sizeof(vec));
        }
    }
}

/* Differentiate L = sum_o Re sigma_o(z) c S_o(z), for features k, ..., k + LANES - 1:
 *
 *   dL/da + i dL/db = sum_o sigma_o S_o
 *   dL/dw_l         = sum_o Re 2 pi i c (S_o d sigma_o / d z_l + sigma_o T_ol)     */
void chain_rule(const job *task, int k, const moments *sums) {
    int d = task->net.d, left = task->net.m - k;
    mp_gradient gradient = task->gradient;
    features f = load_features(task->net, k);
    for (int o = 0; o < task->ops.q; o++) {
        cvec sigma = symbol(task, o, &f, VALUE), by_c = times(sigma, sums[o].S);
        add_to(gradient.a + k, 1, left, by_c.re);
        add_to(gradient.b + k, 1, left, by_c.im);
        for (int l = 0; gradient.w && l < d; l++) {
            cvec by_z = times(sums[o].S, symbol(task, o, &f, l));
            by_z = add_scaled(by_z, 1, times(sigma, sums[o].T[l]));
            add_to(gradient.w + (size_t)k * d + l, d, left, -TWO_PI * times(f.c, by_z).im);
        }
    }
}
