/* The C core: "apply these operators to a Fourier sum at these points", and the adjoint of that.
 * It knows no PDE. minipinn/kernels/twin.py does the same in plain NumPy; read that first.
 *
 *   d coordinates, m features, n points, q operators. Arrays are row-major.
 *   z_k = 2 pi i w_k,  c_k = a_k - i b_k
 *   f(x)     = sum_k a_k cos(2 pi w_k.x) + b_k sin(2 pi w_k.x) = Re sum_k c_k exp(z_k.x)
 *   D_o f(x) = Re sum_k sigma_o(z_k) c_k exp(z_k.x),           sigma_o: the symbol of operator o
 *
 * A feature may also grow or decay: z_k = g_k + 2 pi i w_k. It is then multiplied by
 * exp(-sum_l |g_kl|), so that its largest size on the box [-1, 1]^d is one.
 *
 * Results do not depend on the number of threads. Nothing is kept between calls. */

#define MP_MAX_D 4     /* coordinates */
#define MP_MAX_Q 8     /* operators in one call */
#define MP_TILE 5      /* rows of a matrix product that are held in registers */
#define MP_MAX_HALF 60 /* points on either side of a line's centre */

typedef enum { MP_OK, MP_BAD_SIZE, MP_NO_MEMORY } mp_status;

typedef struct {
    int m, d;
    const double *a, *b; /* (m) */
    const double *w;     /* (m, d), in cycles per unit */
    const double *g;     /* (m, d), or NULL for none; not for lines, nor for mp_backward */
} mp_network;

/* sigma_o(z) = sum_t weights[o, t] prod_l z_l^orders[t, l] */
typedef struct {
    int q, terms;
    const int *orders;     /* (terms, d) */
    const double *weights; /* (q, terms) */
} mp_operators;

/* half == 0: the n points x, and values are (q, n).
 * half > 0:  n lines x_i + (j - half + 1/2) step, 0 <= j < 2 half, and values are (q, n, 2 half).
 *            half is a multiple of MP_TILE. */
typedef struct {
    int n, half;
    const double *x;    /* (n, d) */
    const double *step; /* (d) */
} mp_points;

typedef struct {
    double *a, *b, *w; /* shaped as in mp_network; w is NULL for frozen frequencies */
} mp_gradient;

/* F[o, i] += D_o f(x_i) */
mp_status mp_forward(mp_network net, mp_operators ops, mp_points points, double *F, int threads);

/* gradient += the gradient of sum_{o, i} G[o, i] D_o f(x_i) */
mp_status mp_backward(mp_network net, mp_operators ops, mp_points points, const double *G,
                      mp_gradient gradient, int threads);

/* The terms of mp_forward one by one, for a Jacobian. Points are not lines, and G is (q, n).
 *   J[k, i] + i J[m + k, i] += sum_o G[o, i] sigma_o(z_k) c_k exp(z_k.x_i)
 * Rows of J start `stride` entries apart. */
mp_status mp_features(mp_network net, mp_operators ops, mp_points points, const double *G,
                      double *J, size_t stride, int threads);

/* One step on n parameters, in place. count is 1 on the first step. */
void mp_gd(size_t n, double *theta, const double *gradient, double lr);
void mp_adam(size_t n, double *theta, const double *gradient, double *mean, double *square,
             double lr, double beta1, double beta2, double eps, double count);

/* The widest vectors that this CPU runs: 0 for the baseline, 1 for AVX2, 2 for AVX-512. */
int mp_cpu_level(void);
