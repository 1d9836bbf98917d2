/* Packs the results of a unit's rescue into one fat binary that serves all of the GPUs. */
#pragma once

#include "policy/rescue/compile.h"
#include "probe/code/fatbin.h"

/* The results of one unit's rescue, with one for each architecture that needs it. */
struct rescue_results {
    struct rescue_result *each;
    size_t count;
};

/* Returns NULL if `device` is NULL, or if that GPU needed no rescue. */
const struct rescue_result *rescue_result_for(const struct rescue_results *results,
                                              const struct device *device);

/*
 * Builds the container from the rescued code and the original images that other GPUs use, and frees
 * the results' own code. The caller frees the container's bytes. If no container can serve every
 * GPU, it is empty, and each result has a refusal.
 */
struct text rescue_container(struct rescue_results *results, const struct unit *original,
                             const struct device *devices, size_t device_count);
