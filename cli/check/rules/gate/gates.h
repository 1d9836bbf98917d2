/*
 * The release gates of `kimg check`: --strict, --require and --baseline. A finding is one thing
 * that a gate has to say about a file, on one or more GPUs. docs/gates.md states the rules.
 */
#pragma once

#include "cli/check/rules/check.h"
#include "cli/input/input_scan.h"

#define FINDING_KERNEL_LIMIT 5

enum finding_kind {
    FINDING_NO_CODE, /* It is about an input, and has no file. */
    FINDING_NOT_JUDGED,
    FINDING_MISFITS,
    FINDING_WARNING,
    FINDING_NEEDS_JIT,
    FINDING_NO_PTX,
    /* These compare a file with its old release. */
    FINDING_GONE, /* It has only `old`. */
    FINDING_LOST,
    FINDING_FALLS_TO_JIT,
    FINDING_LATER_DRIVER,
    FINDING_NEW_MISFITS,
    FINDING_GAINED,
    FINDING_GAINED_CUBIN,
    FINDING_EARLIER_DRIVER,
    FINDING_NEW_FILE,
    FINDING_KIND_COUNT,
};

/* Its pointers are borrowed from the check and the two lists of files, except `gpus` itself. */
struct finding {
    enum gate gate;
    enum finding_kind kind;
    enum level level;
    const char *input_name;              /* NULL if it is about all inputs */
    const struct input_file *file, *old; /* Either may be NULL. */
    size_t units, all_units;             /* `units` is 0 if the counts do not show the change. */
    unsigned driver, old_driver;         /* `driver` may be DRIVER_ANY: later than the tables. */
    const char *reason;                  /* of a FINDING_WARNING */
    bool is_the_drivers; /* The units have an image for the GPU, which the driver cannot load. */
    bool is_ignored;     /* --ignore has made a failure a warning. */
    const char *kernels[FINDING_KERNEL_LIMIT];
    size_t kernel_count; /* It may be more than were kept. */
    struct device *gpus;
    size_t gpu_count;
};

static inline bool gates_are_on(const struct gates *gates)
{
    return memchr(gates->on, true, sizeof gates->on);
}

/* Adds the findings to the concluded check of `scan`, and brings its answer into line with them. */
void gates_conclude(struct check *check, const struct input_scan *scan);

/* comparison.c defines these. The first adds the findings of --baseline. */
void compare_releases(struct check *check, const struct input_file *old,
                      const struct input_file *files);

/* Whether `old` has an image for exactly this architecture, and all of its files run on it. */
bool release_was_built_for(const struct input_file *old, unsigned arch);

/*
 * finding.c defines the rest. This adds the finding for `gpu`, which may be NULL. If the same was
 * just found for another GPU, the two are joined. This applies --ignore and --strict to its level.
 */
void finding_add(struct check *check, struct finding finding, const struct device *gpu);

void finding_add_kernel(struct finding *finding, const char *symbol);

void gates_deinit(struct gates *gates);
