#include "shim/loader/pins.h"

#include "shim/loader/dynamic_symbols.h"
#include "shim/loader/real_dl.h"
#include "shim/process/locks.h"
#include "shim/process/store.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <utlist.h>

struct pin {
    struct pin *next;
    const void *user;    /* its dynamic section */
    const char *library; /* the loader's name for it, from store_intern */
    void *handle;        /* NULL until the first dlclose, before which nothing can be unloaded */
};

/* A pin is on one of these lists, except while a thread is calling the loader for it. */
static struct pin *waiting, *held;

/* While this is 0, a dlclose takes no lock. */
static unsigned pin_count;

static bool is_listed(const struct pin *list, const struct pin *wanted)
{
    while (list && (list->user != wanted->user || list->library != wanted->library))
        list = list->next;
    return list != NULL;
}

void pin_add(const struct object *user, const struct object *library)
{
    if (!*library->name || library->dynamic == user->dynamic || object_needs(user, library))
        return;
    STATE_LOCKED;
    struct pin wanted = {.user = user->dynamic, .library = store_intern(library->name)};
    bool is_new = wanted.library && !is_listed(waiting, &wanted) && !is_listed(held, &wanted);
    struct pin *pin = is_new ? malloc(sizeof *pin) : NULL;
    if (pin) {
        *pin = wanted;
        LL_PREPEND(waiting, pin);
        __atomic_add_fetch(&pin_count, 1, __ATOMIC_RELAXED);
    }
}

struct call_binding {
    const char *name;
    struct object library;
};

static void *pin_if_bound(void *context, const struct object *object)
{
    const struct call_binding *call = context;
    struct import import;
    if (object_import(object, call->name, NULL, &import) && address_is_export(import.target))
        pin_add(object, &call->library);
    return NULL;
}

/* After a tail call, `caller` is not in the object that was bound, so all of them are searched. */
void pin_add_for_call(const void *caller, const char *name, const void *definition)
{
    struct call_binding call = {.name = name};
    struct object user;
    if (object_at(definition, &call.library) &&
        !(object_at(caller, &user) && object_needs(&user, &call.library)))
        objects_each(pin_if_bound, &call);
}

static bool any_pins(void)
{
    return __atomic_load_n(&pin_count, __ATOMIC_RELAXED);
}

static void forget(struct pin *pin)
{
    __atomic_sub_fetch(&pin_count, 1, __ATOMIC_RELAXED);
    free(pin);
}

static struct pin *take_waiting(void)
{
    STATE_LOCKED;
    struct pin *pin = waiting;
    if (pin)
        waiting = pin->next;
    return pin;
}

void pins_take_references(void)
{
    for (struct pin *pin; any_pins() && (pin = take_waiting());) {
        pin->handle = dlopen(pin->library, RTLD_LAZY | RTLD_NOLOAD);
        STATE_LOCKED;
        if (pin->handle)
            LL_PREPEND(held, pin);
        else
            forget(pin);
    }
}

static void take_unused(void *context)
{
    STATE_LOCKED;
    struct object user;
    struct pin *pin = held;
    while (pin && object_at(pin->user, &user) && user.dynamic == pin->user)
        pin = pin->next;
    if (pin)
        LL_DELETE(held, pin);
    *(struct pin **)context = pin;
}

void pins_release_unused(void)
{
    for (struct pin *pin; any_pins(); forget(pin)) {
        objects_hold(take_unused, &pin);
        if (!pin)
            return;
        real_dlclose(pin->handle);
    }
}
