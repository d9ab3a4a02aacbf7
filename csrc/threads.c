/* Threads that live for one call. There is no pool, so a forked child inherits nothing to wait on. */
#include "core.h"

#include <pthread.h>

#define MAX_THREADS 64
#define STACK_BYTES (1 << 20) /* the kernels keep their tables on the stack */

typedef struct {
    kernel *work;
    const job *task;
    int begin, end, started;
    pthread_t thread;
} share;

static void *run(void *argument) {
    share *mine = argument;
    mine->work(mine->task, mine->begin, mine->end);
    return NULL;
}

/* work(task, 0, count), cut into equal shares. The caller does the first share itself, and any
 * share whose thread could not be started. */
void parallel(kernel *work, const job *task, int count, int threads) {
    threads = min(min(threads, MAX_THREADS), count);
    share shares[MAX_THREADS];
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    for (int t = 0; t < threads; t++) {
        share *next = &shares[t];
        *next = (share){.work = work, .task = task};
        next->begin = (int)((int64_t)count * t / threads);
        next->end = (int)((int64_t)count * (t + 1) / threads);
        next->started = t > 0 && pthread_create(&next->thread, &attributes, run, next) == 0;
    }
    for (int t = 0; t < threads; t++) {
        if (shares[t].started)
            pthread_join(shares[t].thread, NULL);
        else
            run(&shares[t]);
    }
    pthread_attr_destroy(&attributes);
}
