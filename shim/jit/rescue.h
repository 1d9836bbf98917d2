/* A rescue is the image to load in place of one unit, or the reasons why there is none. */
#pragma once

#include "policy/rescue/container.h"
#include "probe/code/fatbin.h"
#include "shim/jit/jit.h"
#include "shim/track/cuda.h"

struct rescue {
    unsigned references;
    struct fatbin_wrapper wrapper; /* Its container is NULL if the rescue was refused. */
    size_t size;                   /* of the container */
    struct rescue_results results;
    struct rescue_result storage[];
};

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

/* These all accept a NULL `rescue`. */
struct rescue *rescue_retain(struct rescue *rescue);
void rescue_release(struct rescue *rescue);
const struct rescue_result *rescue_for_device(const struct rescue *rescue,
                                              const struct device *device);

/* Gives the rescue to the module with this handle, and to every one registered from this image. */
void rescue_attach(const void *handle_or_image, struct rescue *rescue);

/* Says what was rescued: one line for each file and method, and one report line for each unit. */
void rescue_announce(const struct rescue *rescue, const struct capture *capture);

/* Whether any rescue so far has lost a kernel or changed a target. */
bool rescues_need_guarding(void);
