/* The three routes by which a rescue reaches the driver share these functions. */
#pragma once

#include "policy/rescue/container.h"
#include "shim/jit/jit.h"
#include "shim/loader/objects.h"
#include "shim/track/cuda.h"

#include <pthread.h>
#include <semaphore.h>

struct rescue_request {
    struct capture *capture;
    const struct device *devices; /* all that the image must serve */
    size_t device_count;
    bool for_link;
    bool cubin_refused;    /* The driver has refused a cubin that fits by the rules. */
    bool launches_unnamed; /* The launch of a lost kernel could not be recognised and stopped. */
    bool placeholder;      /* Compile nothing yet, and give the GPUs an empty module. */
};

/* Returns NULL if the unit needs no rescue. It may compile, so no lock may be held. */
struct rescue *rescue_create(const struct rescue_request *request);

/* These two accept a NULL `rescue`. */
struct rescue *rescue_retain(struct rescue *rescue);
void rescue_release(struct rescue *rescue);

/* Gives the rescue to the module with this handle, and to every one registered from this image. */
void rescue_attach(const void *handle_or_image, struct rescue *rescue);

/* Says what was rescued: one line for each file and method, and one report line for each unit. */
void rescue_announce(const struct rescue *rescue, const struct capture *capture);

/* Whether any rescue so far has lost a kernel or changed a target. */
bool rescues_need_guarding(void);

/* Returns the driver's compiler and any ptxas. It borrows `device`, and leaves the thread's current
 * context as it was. */
struct compiler compiler_for(const struct device *device);

/* This tells the user that a long silence is compilation, and not a hang. */
struct compile_notice {
    const char *file;
    sem_t done;
    pthread_t thread;
    bool waiting;
};

/* Prints a notice if two seconds pass before compile_notice_end. `file` may be NULL. */
void compile_notice_begin(struct compile_notice *notice, const char *file);

void compile_notice_end(struct compile_notice *notice);

/* This statement begins a notice, which ends with the enclosing block. */
#define WITH_COMPILE_NOTICE(file)                                              \
    __attribute__((cleanup(compile_notice_end))) struct compile_notice notice; \
    compile_notice_begin(&notice, file)

/*
 * For a static runtime from before CUDA 12, returns a rescued unit of the caller's file that has
 * this kernel or, with no `name`, any that was retargeted; or NULL. The caller must hold
 * LOCK_STATE.
 */
const struct module *static_rescue_module(const struct object *caller, const char *name);

/* Adds to the registry a kernel that such a runtime is about to launch. */
void static_rescue_identify(const struct call *call, const void *kernel);
