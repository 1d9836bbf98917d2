/*
 * This folder turns a failed call into a diagnosis. Only the outermost wrapper reports, since only
 * it knows what the program asked for. The evidence is gathered here: the unit, from the registry
 * or else by suspicion; the GPU; and the driver's files and log. policy/ concludes the cause from
 * it, and shim/deliver acts on that. A library that did not load fails no call, so it is kept until
 * the exit (installation.h).
 */
#pragma once

#include "policy/diagnosis/action.h"
#include "shim/api/entries.h"

struct failure {
    struct call call;
    int code;
    enum stage stage;
    /* These say what the call names. At most one of the first three is set. */
    struct capture *capture;
    const void *module;
    const void *kernel; /* a handle, or KERNEL_UNNAMED */
    const char *symbol;
    const void *result;  /* where the call was to store a handle, or NULL */
    int device_plus_one; /* the ordinal that the call names, plus one; 0 if none */
    bool any_device;     /* The call is not bound to the current GPU. */
    unsigned target;     /* the architecture that the program asked for, or 0 */
    const char *jit_log;
    const struct rescue *rescue; /* It belongs to `capture`, and is only handed on to shim/jit. */
};

/* This returns unless the policy stops the process. */
__attribute__((cold)) void failure_handle(const struct failure *failure);

/* After a successful cuInit, warns if a legacy static runtime has no code for any visible GPU. */
void failure_check_static_runtime(const struct call *call);

bool failure_is_about_images(const struct call *call, int code);
