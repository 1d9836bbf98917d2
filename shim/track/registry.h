/*
 * The units that the program has registered or loaded, and the kernels it has asked of them, by
 * handle. A pointer from here stays valid while LOCK_SLOW or LOCK_STATE is held. Running out of
 * memory only makes the registry miss things.
 */
#pragma once

#include "shim/track/capture.h"

#define HASH_NONFATAL_OOM 1
#define HASH_FUNCTION(key, length, hash) ((hash) = handle_hash(*(const void *const *)(key)))
#include <uthash.h>

/* Handles tend to come in runs. Keeping those of one page in neighbouring buckets saves misses. */
static inline unsigned handle_hash(const void *handle)
{
    uintptr_t page = (uintptr_t)handle / 4096, word = (uintptr_t)handle % 4096 / 8;
    return (unsigned)((page * 0x9E3779B97F4A7C15ULL >> 32) + (word ^ word >> 3 ^ word >> 6));
}

struct rescue;

/* A registered unit, a loaded module or library, or a link in progress. */
struct module {
    UT_hash_handle hh, by_image; /* the second only if `runtime` is set */
    const void *handle;
    const void *image;   /* as the program passed it; may be gone unless `runtime` is set */
    const void *runtime; /* the function that it was registered with; NULL if it was loaded */
    struct capture capture;
    bool captured;
    unsigned link_target; /* the architecture that a link was told to build for, or 0 */
    struct member *members;
    struct rescue *rescue;     /* what KIMG_POLICY=jit did or would not do for it */
    struct deferral *deferral; /* not owned */
};

/* A kernel or a variable under one of its handles. Members are reused but never freed. */
struct member {
    struct member *chain; /* the next in its bucket */
    const void *handle;   /* NULL once it is no longer listed */
    struct module *module;
    const char *symbol;  /* NULL for what is no kernel */
    struct member *next; /* in its module */
    struct record *record;
    bool owns_symbol;
};

/*
 * Replaces any module with this handle. Takes over `capture` whatever the result; without one, the
 * image is read when it is first needed. Needs LOCK_SLOW or LOCK_STATE for the result to be of use.
 */
struct module *registry_add_module(const void *handle, const void *image, const void *runtime,
                                   struct capture *capture);
void registry_remove_module(const void *handle);

/* Whether a module or a member has ever been left out for want of memory. */
bool registry_has_gaps(void);

/*
 * Around CUDA's unload. Another thread may be given the same handle before that returns, so the
 * module leaves the table first, and comes back if CUDA refuses. It is NULL if it was not known.
 */
struct module *registry_begin_unload(const void *handle);
void registry_end_unload(struct module *module, bool unloaded);

/* For the module with this handle, and for any unit registered with this image. Retains `rescue`.
 */
void registry_set_rescue(const void *handle_or_image, struct rescue *rescue);

/* Also finds the module that cuLibraryGetModule gave for a library. */
struct module *registry_module(const void *handle);

/* The first module after `module` (NULL: the first of all), in the order they were added. */
struct module *registry_next_module(const struct module *module);

/* Needs LOCK_SLOW. NULL if the image cannot be read. */
struct capture *module_capture(struct module *module);

/* `symbol` is copied if `copy` is set, and must otherwise last as long as the module. */
void registry_add_member(const void *module_handle, const void *handle, const char *symbol,
                         bool copy);
struct member *registry_member(const void *handle);

/* An address in the runtime that a unit or kernel was registered with, or NULL. */
const void *registry_runtime_of(const void *handle);
