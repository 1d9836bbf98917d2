/* A failed call often names no GPU, no unit or no library. These rules choose the one to blame. */
#pragma once

#include "policy/diagnosis/diagnosis.h"

/*
 * Returns the GPU that the call was about, or NULL if there is none. `ordinal` is the one that the
 * call names, or -1. `any_device` says that the call is not bound to the current GPU. `unit` may be
 * NULL.
 */
const struct device *blame_device(const struct gpus *gpus, int ordinal, bool any_device,
                                  struct unit *unit);

/* How well a registered unit explains the failure of a call that names no code. */
struct suspicion {
    unsigned rank; /* Higher is better, and 0 means that the unit is no suspect. */
    bool certain;
};

/*
 * Replaces `best` and returns true if `unit` is a better suspect. `inspect` unpacks the image to
 * look for damage. `same_runtime` says that the unit is registered with the runtime that failed.
 */
bool blame_consider_unit(struct unit *unit, const struct host_file *host,
                         const struct device *device, bool inspect, bool same_runtime,
                         struct suspicion *best);

/* Returns what the host file says about how serious the concluded failure is. */
enum host_fit blame_host(const struct diagnosis *diagnosis, const struct host_file *host,
                         enum stage stage);

/* Returns the GPU with the latest architecture, or NULL if that of any GPU is not known. */
const struct device *blame_newest_device(const struct device *devices, size_t count);

/*
 * Ranks the libraries that did not load, so that the most telling one is reported.
 * `call_failed` says that a CUDA call failed for want of this one.
 */
unsigned blame_missing_library(const char *name, bool call_failed);
