/* What the shim knows about the calling thread. */
#pragma once

#include "shim/api/entries.h"
#include "shim/process/locks.h"

struct thread {
    /*
     * The wrapped call in progress, plus one; 0 if none. The runtime calls the driver, and
     * some programs' stubs call the runtime, so one failure passes several wrappers. Only the
     * outermost reports it: it alone knows what the program asked for and what the program is told.
     */
    unsigned outer;
    const void *last_runtime; /* the real function of the last runtime call */
    const void *inner_image;  /* an image in a host file that failed inside the present call */
    const void *inner_module; /* a module that was loaded inside it */
    int last_code;            /* of the last failure that was looked into */
};

extern THREAD_LOCAL struct thread thread;
