/* Packs the results of a unit's rescue into one fat binary that serves all of the GPUs. */
#pragma once

#include "policy/rescue/compile.h"
#include "probe/code/fatbin.h"

/* A rescue is the image to load in place of one unit, or the reasons why there is none. */
struct rescue {
    unsigned references;
    struct fatbin_wrapper wrapper; /* Its container is NULL if the rescue was refused. */
    size_t size;                   /* of the container */
    size_t result_count;
    struct rescue_result results[]; /* one for each architecture that needs it */
};

/* Returns NULL if either argument is NULL, or if that GPU needed no rescue. */
const struct rescue_result *rescue_for_device(const struct rescue *rescue,
                                              const struct device *device);

/*
 * Builds the container from the rescued code and the original images that other GPUs use, and frees
 * the results' own code. If no container can serve every GPU, each result gets a refusal.
 */
void rescue_pack(struct rescue *rescue, const struct unit *original, const struct device *devices,
                 size_t device_count);
