/* Threads that live for one call. There is no pool, so a forked child has nothing to wait on. */
#include "core.h"

#include <pthread.h>
#include <stdatomic.h>

#define MAX_THREADS 64
#define STACK_BYTES (1 << 20) /* the kernels keep their tables on the stack */

typedef struct {
    kernel *work;
    const job *task;
    int count, size;
    atomic_int next;
} queue;

/* Take pieces until none is left. A thread that starts late, or on a slow core, does fewer. */
static void *drain(void *argument) {
    queue *todo = argument;
    for (int begin; (begin = atomic_fetch_add(&todo->next, todo->size)) < todo->count;)
        todo->work(todo->task, begin, min(begin + todo->size, todo->count));
    return NULL;
}

/* work(task, 0, count), cut into about `pieces` pieces a thread. The caller is one of the threads. */
void parallel(kernel *work, const job *task, int count, int threads, int pieces) {
    if (count == 0) return;
    threads = min(min(threads, MAX_THREADS), count);
    queue todo = {work, task, count, divide_up(count, threads * pieces), 0};
    pthread_t helpers[MAX_THREADS];
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    int started = 0;
    while (started < threads - 1 && !pthread_create(&helpers[started], &attributes, drain, &todo))
        started++;
    drain(&todo);
    while (started--) pthread_join(helpers[started], NULL);
    pthread_attr_destroy(&attributes);
}
