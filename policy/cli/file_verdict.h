/*
 * Whether a whole file runs on a GPU. Real libraries hold many units that are meant for other GPUs,
 * so neither "all fit" nor "any fits" will do. See docs/cli.md.
 */
#pragma once

#include "policy/fit/fit.h"
#include "probe/cli/input/file_units.h"

/* From best to worst. */
enum verdict_kind {
    VERDICT_NO_CODE, /* no kernels at all */
    VERDICT_OK,
    VERDICT_SPECIALISED, /* the baseline fits, and some other units do not */
    VERDICT_UNKNOWN,
    VERDICT_PARTIAL,
    VERDICT_LIKELY_FAIL,
    VERDICT_FAIL,
    VERDICT_UNREADABLE, /* never reached here: for files that could not be opened */
    VERDICT_DAMAGED,
};

struct file_verdict {
    enum verdict_kind kind;
    struct file_unit
        *deciding_unit;    /* a unit that shows why; marked to be kept. NULL only with no code */
    size_t units, misfits; /* units without kernels are counted too */
    bool needs_jit;        /* some unit fits only through its PTX */
    bool certain;          /* false if a rule that it rests on is in doubt */
    char **kernels;        /* the first symbols of units that do not fit, if others do */
    size_t kernel_count;
};

/* Reads as much of `contents` as it takes. The caller checks `contents->result` afterwards. */
void file_verdict_init(struct file_units *contents, const struct device *device,
                       struct file_verdict *ret);
void file_verdict_deinit(struct file_verdict *verdict);

/* As in JSON: "ok", "likely-fail" and so on. */
const char *verdict_name(enum verdict_kind kind);

static inline bool verdict_fails(enum verdict_kind kind)
{
    return kind >= VERDICT_PARTIAL && kind <= VERDICT_FAIL;
}
