/*
 * Preloaded after the shim: counts the process's calls of the allocator, getenv and locks, and
 * prints them at exit. With SPY_FAIL_FROM=N, the shim's Nth allocation and all later ones fail;
 * with SPY_FAIL_ONLY=N, that one alone. Those that libc makes for the shim count as the shim's.
 */
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <unwind.h>

#define EXPORT __attribute__((visibility("default")))

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *memory, size_t size);

static atomic_long allocations, shim_allocations, lookups, locks;

static char *find_variable(const char *name)
{
    size_t length = strlen(name);

    for (char **entry = environ; entry && *entry; entry++)
        if (strncmp(*entry, name, length) == 0 && (*entry)[length] == '=')
            return *entry + length + 1;
    return NULL;
}

struct search {
    void *caller;
    bool reached, in_shim;
};

static _Unwind_Reason_Code look_at_frame(struct _Unwind_Context *frame, void *context)
{
    struct search *search = context;
    void *address = (void *)_Unwind_GetIP(frame);
    struct dl_find_object object;

    search->reached |= address == search->caller;
    if (!search->reached)
        return _URC_NO_REASON;
    if (_dl_find_object(address, &object) != 0)
        return _URC_END_OF_STACK;
    search->in_shim = strstr(object.dlfo_link_map->l_name, "libkimgshim");
    return strstr(object.dlfo_link_map->l_name, "/libc.so") ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static bool may_allocate(void *caller)
{
    const char *from = find_variable("SPY_FAIL_FROM"), *only = find_variable("SPY_FAIL_ONLY");
    struct search search = {.caller = caller};

    allocations++;
    _Unwind_Backtrace(look_at_frame, &search);
    if (!search.in_shim)
        return true;
    long ordinal = ++shim_allocations;
    if (!(from && ordinal >= strtol(from, NULL, 10)) &&
        !(only && ordinal == strtol(only, NULL, 10)))
        return true;
    errno = ENOMEM;
    return false;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved
EXPORT void *malloc(size_t size)
{
    return may_allocate(__builtin_return_address(0)) ? __libc_malloc(size) : NULL;
}

EXPORT void *calloc(size_t count, size_t size)
{
    return may_allocate(__builtin_return_address(0)) ? __libc_calloc(count, size) : NULL;
}

EXPORT void *realloc(void *memory, size_t size)
{
    return may_allocate(__builtin_return_address(0)) ? __libc_realloc(memory, size) : NULL;
}

EXPORT char *getenv(const char *name)
{
    lookups++;
    return find_variable(name);
}

/*
 * The hooks below use the timed calls, because looking up the originals would enter the shim's
 * dlsym.
 */
static const struct timespec never = {.tv_sec = (time_t)1 << 40};

EXPORT int pthread_mutex_lock(pthread_mutex_t *mutex)
{
    locks++;
    return pthread_mutex_timedlock(mutex, &never);
}

EXPORT int pthread_rwlock_rdlock(pthread_rwlock_t *lock)
{
    locks++;
    return pthread_rwlock_timedrdlock(lock, &never);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

__attribute__((destructor)) static void show_counts(void)
{
    printf("allocations: %ld\nshim_allocations: %ld\ngetenv: %ld\nlocks: %ld\n", allocations,
           shim_allocations, lookups, locks);
}
