#include "base/threads.h"

#include <signal.h>
#include <stdlib.h>
#include <time.h>

bool thread_start(void *(*work)(void *), void *context, size_t stack_size, pthread_t *ret)
{
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) != 0)
        return false;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool started = (!stack_size || pthread_attr_setstacksize(&attributes, stack_size) == 0) &&
                   pthread_create(ret, &attributes, work, context) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return started;
}

struct timespec deadline_after(unsigned milliseconds)
{
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    time.tv_nsec += milliseconds % 1000 * 1000000L;
    time.tv_sec += milliseconds / 1000 + time.tv_nsec / 1000000000;
    time.tv_nsec %= 1000000000;
    return time;
}

long long monotonic_milliseconds(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000LL + time.tv_nsec / 1000000;
}

enum run_result run_with_deadline(void *(*work)(void *), void *context, unsigned milliseconds)
{
    pthread_t thread;
    if (!thread_start(work, context, 0, &thread))
        return RUN_NOT_STARTED;
    struct timespec until = deadline_after(milliseconds);
    if (pthread_timedjoin_np(thread, NULL, &until) == 0)
        return RUN_FINISHED;
    pthread_detach(thread);
    return RUN_ABANDONED;
}
