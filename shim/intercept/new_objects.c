/*
 * The loader binds every reference with a CUDA function's name to the shim, whatever it was meant
 * for. This file puts right those that a wrapper cannot serve, before the object's code has run.
 *
 * The start-up code of each executable and library calls __gmon_start__ if anything defines it.
 * That gives the moment between relocation and the constructors, with no wrapper around dlopen.
 */
#include "shim/intercept/routes.h"
#include "shim/intercept/wrappers.h"
#include "shim/loader/binding.h"
#include "shim/loader/pins.h"
#include "shim/process/process.h"

/* A tail call does not show who made it, so the object gets a wrapper that knows its library. */
static void give_own_wrapper(const struct object *object, const struct import *import,
                             enum entry entry, const struct load_binding *binding)
{
    bool is_bound = address_is_export(import->target);
    void *wrapper = is_bound || binding->is_only_choice ? wrapper_for(entry, binding->definition)
                                                        : binding->definition;
    if (wrapper != binding->definition) {
        object_write(object, import->place, wrapper);
    } else {
        routes_suspend();
        routes_resume();
    }
}

/* A call that the loader will bind at its first use points into the object itself until then. */
static bool will_reach_export(const struct object *object, const struct import *import)
{
    return address_is_export(import->target) ||
           (import->is_call && object_holds(object, import->target) &&
            version_is_exported(import->version));
}

/* The driver's or the runtime's API is `settled` once only one library is known to have it. */
static void correct_import(const struct object *object, const struct import *import,
                           bool settled[2])
{
    enum entry entry = entry_of_symbol(import->name);
    if (entry == ENTRY_COUNT || !will_reach_export(object, import))
        return;
    bool plain = import->is_function && !import->is_weak;
    if (plain && settled[entry_is_runtime(entry)])
        return;

    struct load_binding binding = binding_at_load(object, import);
    struct object library;
    if (!binding.definition || !object_at(binding.definition, &library)) {
        if (import->is_weak && !import->is_call)
            object_write(object, import->place, NULL);
        return;
    }
    pin_add(object, &library);
    if (!(object_segment_at(&library, binding.definition)->p_flags & PF_X))
        object_write(object, import->place, binding.definition);
    else if (binding.has_rival)
        give_own_wrapper(object, import, entry, &binding);
    else if (plain)
        settled[entry_is_runtime(entry)] = true;
}

__attribute__((visibility("default"))) void export_0___gmon_start__(void);
__asm__(".symver export_0___gmon_start__, __gmon_start__@KIMG");

void export_0___gmon_start__(void)
{
    start_note();
    const void *caller = __builtin_return_address(0);
    struct object object;
    if (!object_being_started(caller, &object) || !object_may_import_cuda(&object))
        return;
    PRESERVE_CALLER_STATE;
    if (!object_at(caller, &object))
        return;
    bool settled[2] = {false, false};
    for (struct import import = {0}; object_next_import(&object, &import);)
        correct_import(&object, &import, settled);
}
