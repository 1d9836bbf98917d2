/* From evidence to a cause. The shim and the CLI both fill in a diagnosis and hand it to report/.
 */
#pragma once

#include "policy/diagnosis/action.h"
#include "policy/fit/fit.h"
#include "policy/tables/cuda_errors.h"
#include "probe/machine/driver.h"
#include "probe/package/package.h"

/* Every pointer is borrowed, and NULL where the fact is not known or does not apply. */
struct diagnosis {
    /* The evidence. */
    const char *call; /* NULL if nothing was run, or nothing was seen to fail */
    int code;
    bool from_runtime;
    const struct device *device;
    const struct device *devices; /* all visible GPUs */
    size_t device_count;
    const char *kernel; /* the symbol */
    const char *file;
    const struct package *package; /* that `file` belongs to */
    const char *script;            /* "train.py:5 in <module>" */
    const char *driver_log, *jit_log;
    const char *rescue_note; /* why KIMG_POLICY=jit could not help */
    bool in_memory;          /* the image is in no file; `file` is the code that loaded it */
    bool policy_is_jit;
    enum host_fit host; /* of `file` as a whole */

    /* What policy/diagnosis/evidence.h adds, for the remedies. */
    const char *visible_devices; /* CUDA_VISIBLE_DEVICES */
    bool uses_torch;             /* `file` is a PyTorch extension */
    unsigned nvrtc;              /* the version of the run-time compiler in this process, or 0 */

    /* The evidence about the installation. */
    const struct driver *driver;
    const char *missing;                    /* the name of a library that did not load */
    const struct library_versions *on_disk; /* of that library */
    unsigned runtime;                       /* the version of the runtime that failed, or 0 */
    int exit_status; /* if not 0, all that is known to have failed is the process */

    /* The conclusion. */
    enum cause cause;
    bool certain;
    bool linked; /* the code comes from a device link */
    const struct unit *unit;
    const struct image *image; /* the one that the driver picks */
};

/*
 * Draws the conclusion for `unit`, which is NULL if the failing code was never seen.
 * The cause is CAUSE_NONE if the evidence shows no problem with device code.
 */
void diagnosis_conclude(struct diagnosis *diagnosis, struct unit *unit);

/* The same for a call that failed over the driver, or a library that did not load. */
void diagnosis_conclude_installation(struct diagnosis *diagnosis);

/* False if nothing is known to be wrong with this machine's driver. `ret` borrows from `machine`.
 */
bool diagnosis_of_machine(const struct machine *machine, struct diagnosis *ret);

/*
 * The fault that would show once this one is mended; false if none is known. `ret` borrows from
 * `diagnosis` and from `device_ret`.
 */
bool diagnosis_next(const struct diagnosis *diagnosis, struct diagnosis *ret,
                    struct device *device_ret);

/* The CUDA version that the driver in use supports; 0 if not known. */
unsigned diagnosis_driver_cuda(const struct diagnosis *diagnosis);

/* The lowest that would do, where the driver is too old; 0 if the tables do not reach it. */
unsigned diagnosis_needed_cuda(const struct diagnosis *diagnosis);
