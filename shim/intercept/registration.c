#include "shim/intercept/registration.h"

#include "shim/deliver/python.h"
#include "shim/jit/legacy_shared_runtime.h"
#include "shim/process/thread_state.h"
#include "shim/track/registry.h"

void **unit_register(const struct call *call, const void *wrapper)
{
    AS_GUEST;
    python_note_thread();
    thread.inner_module = NULL;
    void **handle = deferral_register(call, wrapper);
    if (handle) {
        thread.inner_module = handle;
        return handle;
    }
    handle = ((void **(*)(const void *))call->real)(wrapper);
    /* A program's own stub passes on a unit that the inner wrapper may have deferred. */
    if (handle && handle != thread.inner_module)
        registry_add_module(handle, wrapper, call->real, NULL);
    return handle;
}

void unit_unregister(const struct call *call, void **unit)
{
    AS_GUEST;
    if (deferral_unregister(unit))
        return;
    registry_remove_module(unit);
    ((void (*)(void **))call->real)(unit);
}

void member_registered(void **unit, const struct registered_member *member)
{
    AS_GUEST;
    registry_add_member(unit, member->host, member->kind == MEMBER_KERNEL ? member->name : NULL,
                        false);
    if (!thread.outer)
        deferral_add_member(unit, member);
}
