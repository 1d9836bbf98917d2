/* What the shim does about a diagnosed failure. */
#pragma once

#include "probe/machine/settings.h"

/* What the program was doing when the call failed. */
enum stage {
    STAGE_LOAD,      /* handing over an image, perhaps one of several to try */
    STAGE_LAZY_LOAD, /* the runtime loading a unit because its code is needed now */
    STAGE_LOOKUP,    /* asking for a kernel by name */
    STAGE_QUERY,     /* asking about a kernel, which healthy programs do to probe */
    STAGE_LAUNCH,
    STAGE_INIT,       /* any call that initialises the runtime */
    STAGE_LAST_ERROR, /* fetching the error of a call that was not seen */
};

/* Whether the host file around the failing unit has code for the device. */
enum host_fit {
    HOST_UNKNOWN, /* also for an image that lies in no host file */
    HOST_FITS,
    HOST_NOTHING_FITS,
};

enum action {
    ACTION_NOTE,   /* one line, and the program goes on */
    ACTION_REPORT, /* the full text, and the program goes on */
    ACTION_ABORT,
};

/* Whether the stage alone makes a failure fatal, so that the host file need not be read. */
bool stage_is_fatal(enum stage stage);

bool failure_is_fatal(enum stage stage, enum host_fit host);

enum action action_for(enum policy policy, enum stage stage, enum host_fit host);
