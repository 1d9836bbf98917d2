/* Remembers, per export and calling object, which real function a call goes on to. */
#pragma once

#include "shim/api/entries.h"
#include "shim/api/symbol_versions.h"
#include "shim/process/locks.h"

#include <stdint.h>

/* Routes are read without a lock, so they are switched off and used again but never freed. */
struct route {
    uintptr_t start;
    uintptr_t size; /* 0 while switched off, and for a route that needs more than a range check */
    void *real;
    struct route *next;
    /* For calls that arrive by a tail call: valid for this range until the objects change. */
    uintptr_t checked_size;
    unsigned long long generation;
};

extern struct route *routes[ENTRY_COUNT][SYMBOL_VERSION_COUNT]
    __attribute__((visibility("hidden")));

/* NULL if the caller has no route yet. */
static inline void *route_known(enum entry entry, unsigned node, const void *caller)
{
    const struct route *route = __atomic_load_n(&routes[entry][node], __ATOMIC_ACQUIRE);
    for (; likely(route); route = route->next) {
        uintptr_t size = __atomic_load_n(&route->size, __ATOMIC_ACQUIRE);
        if (likely((uintptr_t)caller - __atomic_load_n(&route->start, __ATOMIC_RELAXED) < size))
            return __atomic_load_n(&route->real, __ATOMIC_RELAXED);
    }
    return NULL;
}

/*
 * Never NULL: if nothing defines the symbol, a function that returns an error. `handle` is the
 * call's kernel or module, if it has one, and tells apart two copies of a runtime.
 */
void *route_find(enum entry entry, unsigned node, const void *caller, const void *handle);

/* Bracket a dlclose: addresses may change owners, so routes are dropped and none are learnt. */
void routes_suspend(void);
void routes_resume(void);
