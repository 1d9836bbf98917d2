/* KIMG_POLICY=jit for one unit: the image to load in its place, or why there is none. */
#pragma once

#include "policy/rescue/compile.h"
#include "probe/code/fatbin.h"
#include "shim/track/capture.h"
#include "shim/track/cuda.h"

struct rescue {
    unsigned references;
    struct fatbin_wrapper wrapper; /* its container is NULL if every attempt was refused */
    size_t size;                   /* of the container */
    size_t result_count;
    struct rescue_result results[]; /* one per architecture that needs one */
};

struct rescue_request {
    struct capture *capture;
    const struct device *devices; /* all that the image must serve */
    size_t device_count;
    bool for_link;
    bool refused_cubin;    /* the driver has refused what the rules say fits */
    bool launches_unnamed; /* so a lost kernel could not be stopped before it reaches the GPU */
    bool placeholder;      /* compile nothing yet: give an empty module to the GPUs in need */
};

/* NULL if the unit needs no rescue. May compile, so no lock may be held. */
struct rescue *rescue_create(const struct rescue_request *request);

/* Both accept NULL. */
struct rescue *rescue_retain(struct rescue *rescue);
void rescue_release(struct rescue *rescue);

/* NULL if `rescue` or `device` is, or if that GPU needed nothing. */
const struct rescue_result *rescue_result_for(const struct rescue *rescue,
                                              const struct device *device);

/* Says what was rescued: one line per file and method, and one report line per unit. */
void rescue_announce(const struct rescue *rescue, const struct capture *capture);

/* Whether any rescue so far has lost a kernel or changed a target. */
bool rescues_need_guarding(void);
