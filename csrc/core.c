/* The entry points: check the sizes, choose the scattered or the grid kernel, share out the work. */
#include "core.h"

#include <stdlib.h>

#define MAX_SIZE (1 << 30) /* so that rounding a size up cannot overflow an int */

static int valid(const job *task) {
    mp_network net = task->net;
    mp_points points = task->points;
    return 0 <= net.m && net.m <= MAX_SIZE && 1 <= net.d && net.d <= MP_MAX_D &&
           1 <= task->ops.q && task->ops.q <= MP_MAX_Q && 0 <= points.n && points.n <= MAX_SIZE &&
           0 <= points.half && points.half <= MP_MAX_HALF && points.half % MP_TILE == 0;
}

/* Starting a thread costs about as much as 10^5 exponentials, so small jobs get fewer threads.
 * A point on a line costs a tenth of an exponential. Both figures are from experiment. */
static int worthwhile(const job *task, int threads) {
    double cost = (double)task->net.m * task->points.n * (1 + task->points.half / 5.0);
    return threads < 1 || cost < 2e5 ? 1 : cost < 1e5 * threads ? (int)(cost / 1e5) : threads;
}

mp_status mp_forward(mp_network net, mp_operators ops, mp_points points, double *F, int threads) {
    job task = {.net = net, .ops = ops, .points = points, .F = F};
    if (!valid(&task)) return MP_BAD_SIZE;
    parallel(points.half ? grid_forward : scattered_forward, &task, divide_up(points.n, LANES),
             worthwhile(&task, threads));
    return MP_OK;
}

mp_status mp_backward(mp_network net, mp_operators ops, mp_points points, const double *G,
                      mp_gradient gradient, int threads) {
    job task = {.net = net, .ops = ops, .points = points, .G = G, .gradient = gradient};
    if (!valid(&task)) return MP_BAD_SIZE;
    if (points.n == 0) return MP_OK;
    double *folded = NULL;
    if (points.half) {
        task.G = folded = grid_fold(G, ops.q, points);
        if (!folded) return MP_NO_MEMORY;
    }
    parallel(points.half ? grid_backward : scattered_backward, &task, divide_up(net.m, LANES),
             worthwhile(&task, threads));
    free(folded);
    return MP_OK;
}

int mp_cpu_level(void) {
#ifdef __x86_64__
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return 0;
    return __builtin_cpu_supports("avx512f") ? 2 : 1;
#else
    return 0;
#endif
}
