#include "shim/intercept/routes.h"

#include "shim/loader/binding.h"
#include "shim/process/config.h"
#include "shim/track/registry.h"

#include <stdlib.h>

struct route *routes[ENTRY_COUNT][SYMBOL_VERSION_COUNT];

static unsigned suspensions;
static THREAD_LOCAL unsigned own_suspensions;
static bool any_routes;

static const char *const versions[SYMBOL_VERSION_COUNT] = {
#define VERSION_NAME(index, version, unused) [index] = #version,
    RUNTIME_VERSIONS(VERSION_NAME, 0)};

/* "Not initialised" has this number in the driver and in the runtime. */
static int undefined_function(void)
{
    return 3;
}

static void *find_checked(const struct route *route, const void *caller,
                          unsigned long long generation)
{
    STATE_LOCKED;
    for (; route; route = route->next) {
        if ((uintptr_t)caller - route->start < route->checked_size &&
            route->generation == generation)
            return route->real;
    }
    return NULL;
}

static void learn(struct route **list, const struct binding *binding, unsigned long long generation)
{
    STATE_LOCKED;
    if (suspensions || generation != objects_generation())
        return;
    struct route *route = *list;
    while (route && route->start != binding->start &&
           (route->size || (route->checked_size && route->generation == generation)))
        route = route->next;
    if (!route) {
        route = calloc(1, sizeof *route);
        if (!route)
            return;
        route->next = *list;
        __atomic_store_n(list, route, __ATOMIC_RELEASE);
    }
    any_routes = true;
    route->generation = generation;
    route->checked_size = binding->direct ? 0 : binding->size;
    __atomic_store_n(&route->real, binding->definition, __ATOMIC_RELAXED);
    __atomic_store_n(&route->start, binding->start, __ATOMIC_RELAXED);
    __atomic_store_n(&route->size, binding->direct ? binding->size : 0, __ATOMIC_RELEASE);
}

void *route_find(enum entry entry, unsigned version, const void *caller, const void *handle)
{
    PRESERVE_CALLER_STATE;
    unsigned long long generation = objects_generation();
    struct route **list = &routes[entry][version];
    void *real = find_checked(__atomic_load_n(list, __ATOMIC_ACQUIRE), caller, generation);
    if (real)
        return real;
    const void *hint = registry_runtime_of(handle);
    struct binding binding =
        binding_find(caller, entry_name(entry), version ? versions[version] : NULL,
                     hint ? hint : thread.last_runtime);
    if (!binding.definition)
        return undefined_function;
    /* A caller in no object, such as JIT-compiled code, gets a route for its own address. */
    if (!binding.size) {
        binding.start = (uintptr_t)caller;
        binding.size = 1;
    }
    if (!binding.ambiguous)
        learn(list, &binding, generation);
    debug_call(entry_name(entry), 0);
    return binding.definition;
}

/* If another thread was in dlclose at the fork, it will never resume the routes in the child. */
static void resume_in_child(void)
{
    suspensions = own_suspensions;
}

void routes_suspend(void)
{
    call_in_forked_children(resume_in_child);
    STATE_LOCKED;
    suspensions++;
    own_suspensions++;
    for (size_t entry = 0; any_routes && entry < ENTRY_COUNT; entry++) {
        for (size_t version = 0; version < SYMBOL_VERSION_COUNT; version++) {
            for (struct route *route = routes[entry][version]; route; route = route->next)
                __atomic_store_n(&route->size, 0, __ATOMIC_RELEASE);
        }
    }
}

void routes_resume(void)
{
    STATE_LOCKED;
    suspensions--;
    own_suspensions--;
}
