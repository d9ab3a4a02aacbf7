/* The entry points: check the sizes, choose the scattered or the grid kernel, share out the work. */
#include "core.h"

#include <stdlib.h>

#define MAX_SIZE (1 << 30) /* so that rounding a size up cannot overflow an int */
#define PIECES 16          /* of work for each thread */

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
    if (!valid(&task) || (net.g && points.half)) return MP_BAD_SIZE;
    if (points.half && !(task.F = calloc(grid_scratch(&task), sizeof *F))) return MP_NO_MEMORY;
    parallel(points.half ? grid_forward : scattered_forward, &task, divide_up(points.n, LANES),
             worthwhile(&task, threads), points.half ? 1 : PIECES); /* a grid's tables are per piece */
    if (points.half) {
        grid_unfold(&task, F);
        free(task.F);
    }
    return MP_OK;
}

mp_status mp_backward(mp_network net, mp_operators ops, mp_points points, const double *G,
                      mp_gradient gradient, int threads) {
    job task = {.net = net, .ops = ops, .points = points, .G = G, .gradient = gradient};
    if (!valid(&task) || net.g) return MP_BAD_SIZE;
    double *folded = NULL;
    if (points.half) {
        if (!(folded = calloc(grid_scratch(&task), sizeof *G))) return MP_NO_MEMORY;
        grid_fold(&task, folded);
        task.G = folded;
    }
    parallel(points.half ? grid_backward : scattered_backward, &task, divide_up(net.m, LANES),
             worthwhile(&task, threads), PIECES);
    free(folded);
    return MP_OK;
}

mp_status mp_features(mp_network net, mp_operators ops, mp_points points, const double *G,
                      double *J, size_t stride, int threads) {
    job task = {.net = net, .ops = ops, .points = points, .G = G, .F = J, .stride = stride};
    if (!valid(&task) || points.half || stride < (size_t)points.n) return MP_BAD_SIZE;
    parallel(scattered_features, &task, divide_up(net.m, LANES), worthwhile(&task, threads), PIECES);
    return MP_OK;
}

#ifdef __x86_64__
#include <cpuid.h>

/* CPUID tells which instructions the CPU has, and XGETBV which registers the system saves.
   __builtin_cpu_supports would do both, but zig, our compiler for Windows, always answers no. */
int mp_cpu_level(void) {
    enum { SAVES_AVX = 0x06, SAVES_AVX512 = 0xe6 }; /* bits of XGETBV's answer */
    unsigned eax, ebx, ecx, edx, saved;
    if (!__get_cpuid(1, &eax, &ebx, &ecx, &edx)) return 0;
    if (!(ecx & bit_OSXSAVE) || !(ecx & bit_FMA)) return 0; /* OSXSAVE: XGETBV may be called */
    __asm__ volatile("xgetbv" : "=a"(saved), "=d"(edx) : "c"(0));
    if (!__get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx)) return 0;
    if (!(ebx & bit_AVX2) || (saved & SAVES_AVX) != SAVES_AVX) return 0;
    return (ebx & bit_AVX512F) && (saved & SAVES_AVX512) == SAVES_AVX512 ? 2 : 1;
}
#else
int mp_cpu_level(void) { return 0; }
#endif
