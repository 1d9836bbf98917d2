/*
 * A diagnosis is made in three steps. The shim or the CLI gathers the evidence, one of the
 * diagnosis_conclude functions draws the conclusion, and details are added if it is to be shown.
 * Only code in policy/ sets the conclusion, and nothing changes it afterwards.
 */
#pragma once

#include "policy/diagnosis/action.h"
#include "policy/tables/compilers.h"
#include "policy/tables/cuda_errors.h"
#include "policy/tables/frameworks.h"
#include "probe/machine/driver.h"
#include "probe/machine/file_context.h"
#include "probe/package/site.h"

/* Every pointer is borrowed, and is NULL where the fact is not known or does not apply. */
struct diagnosis {
    /* Step 1: the evidence about the call and the code. */
    const char *call; /* NULL if nothing was run, or nothing was seen to fail */
    int code;
    bool from_runtime;
    const struct device *device;
    const struct device *devices; /* all GPUs that are visible, or were named */
    size_t device_count;
    const char *kernel; /* the mangled name */
    const char *file;
    bool in_memory;      /* The image is in no file, and `file` is the code that loaded it. */
    bool unit_is_guess;  /* The call named no code, and the unit is only the likeliest one. */
    bool kernel_is_lost; /* A rescue of the unit had to leave this kernel out. */

    /* Step 1: the evidence about the installation. */
    const struct driver *driver;
    const char *missing;                    /* the name of a library that did not load */
    const struct library_versions *on_disk; /* the versions of that library that exist */
    unsigned runtime; /* the version of the runtime that failed or that `file` is for, or 0 */
    int exit_status;  /* If this is not 0, the only known failure is the process's own. */

    /* Step 1: the evidence that only `kimg check` has, for a fault outside the device code. */
    bool driver_predates_gpu;
    const char *processor;               /* the one that `file` is for */
    const char *compiler;                /* "NVRTC", "NVVM" or "ptxas" if `file` is one */
    const struct package *compiler_user; /* It does all its GPU work through that compiler. */
    bool writes_ptx;                     /* It has the compiler write PTX, and not cubins. */
    char *const *needed; /* all the libraries that `file` links and that nothing provides */
    size_t needed_count;
    const char *requirement; /* the NVIDIA_REQUIRE_CUDA of an image that is refused */
    const char *compat;      /* the release of an image's own libcuda, which the GPU refuses */
    const struct framework *framework; /* `file` is its core, and was built without CUDA. */

    /* Step 2: the conclusion. */
    enum cause cause;
    bool certain;
    bool linked; /* The code comes from a device link. */
    const struct unit *unit;
    const struct image *image; /* the one that the driver picks */

    /* Step 3: details for the message and the remedies, on which the cause never depends. */
    enum host_fit host;             /* the fit of `file` as a whole */
    const struct unit_group *group; /* It names the kernels, if `unit` is from a summary. */
    const struct package *package;  /* the owner of `file` */
    const struct site *site;        /* where that is installed */
    const char *container_image;    /* the one that holds `file` */
    bool in_apptainer;       /* That image is built from a definition file, and not a Dockerfile. */
    const char *environment; /* the --python that led to `file` */
    const char *project, *project_options; /* as in struct check */
    bool gpus_are_named; /* They are not this machine's, so a command has to name them. */
    const char *script;  /* "train.py:5 in <module>" */
    /* Where there is no script, these are the program's calling function, mangled, and its file. */
    const char *caller, *caller_file;
    const char *temporary_file; /* the file in which an image that counts as `in_memory` lay */
    const char *driver_log, *jit_log;
    const char *rescue_note; /* why KIMG_POLICY=jit could not help */
    bool policy_is_jit;
    bool after_search;        /* `kimg fix` is speaking, so it is no remedy. */
    bool is_windows;          /* `file` is for Windows, where there is no shim. */
    bool is_as_published;     /* `file` is damaged, and its package's checksum holds. */
    const char *kernel_cache; /* the folder that the code came from, if `file` does not say */
    const char *upgrade;      /* a requirement for a `compiler_user` that suits more drivers */
    const struct conda_context *conda; /* of the environment that holds `file` */
    const char *sibling;               /* another build of `file` that fits */
    const char *visible_devices;       /* CUDA_VISIBLE_DEVICES */
    const char *library_path;          /* LD_LIBRARY_PATH */
    bool uses_torch;                   /* `file` is a PyTorch extension. */
    unsigned compiler_release; /* the CUDA of `compiler`, or of the NVRTC that is loaded; or 0 */
    const struct package *compiler_package;
};

/* Whether the evidence has to include `driver` before diagnosis_conclude is called. */
bool diagnosis_needs_driver(const struct diagnosis *diagnosis);

/*
 * Draws the conclusion for `unit`, which is NULL if the failing code was never seen.
 * The cause is CAUSE_NONE if the evidence shows no problem with device code.
 */
void diagnosis_conclude(struct diagnosis *diagnosis, struct unit *unit);

/* Draws the conclusion for a call that the driver refused, or for a library that did not load. */
void diagnosis_conclude_installation(struct diagnosis *diagnosis);

/* Draws the conclusion for a run-time compiler of CUDA `release` that is called in this way. */
void diagnosis_conclude_compiler(struct diagnosis *diagnosis, const struct compiler_use *use,
                                 unsigned release);

/* Returns false if nothing is known to be wrong with the driver. `ret` borrows from `machine`. */
bool diagnosis_of_machine(const struct machine *machine, struct diagnosis *ret);

/* Whether another build of the file would be a remedy, so that `sibling` is worth a search. */
bool diagnosis_may_have_sibling(const struct diagnosis *diagnosis);

/* Adds the details that `context` has, and borrows from it. */
void diagnosis_add_context(struct diagnosis *diagnosis, const struct file_context *context);

/*
 * Finds the fault that would show once this one is fixed, and returns false if none is known.
 * `ret` borrows from `diagnosis` and from `device_ret`.
 */
bool diagnosis_next(const struct diagnosis *diagnosis, struct diagnosis *ret,
                    struct device *device_ret);

/* Returns the first library on disk that has the name of the missing one, or another name. */
const struct library *diagnosis_on_disk(const struct diagnosis *diagnosis, bool same_name);

/* Returns the CUDA version that the driver in use supports, or 0 if that is not known. */
unsigned diagnosis_driver_cuda(const struct diagnosis *diagnosis);

/* Returns the lowest CUDA version that a new driver needs, or 0 if the tables cannot say. */
unsigned diagnosis_needed_cuda(const struct diagnosis *diagnosis);
