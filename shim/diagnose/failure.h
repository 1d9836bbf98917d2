/* From a failed call to a diagnosis: finds the unit and the GPU that it was about. */
#pragma once

#include "policy/diagnosis/action.h"
#include "shim/api/entries.h"

struct rescue;

struct failure {
    struct call call;
    int code;
    enum stage stage;
    /* What the call names. At most one of the first three is set. */
    struct capture *capture;
    const void *module;
    const void *kernel; /* a handle, or KERNEL_UNNAMED */
    const char *symbol;
    int device_plus_one; /* the ordinal that the call names, plus one; 0 if none */
    bool any_device;     /* the call is not bound to the current GPU */
    unsigned target;     /* the architecture that the program asked for, or 0 */
    const char *jit_log;
    const struct rescue *rescue; /* of `capture` */
};

/* Returns unless the policy stops the process. */
__attribute__((cold)) void failure_handle(const struct failure *failure);

bool failure_is_about_images(const struct call *call, int code);
