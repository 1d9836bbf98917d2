/* Whether and how a unit that the driver refuses can be made to load. See docs/rescue.md. */
#pragma once

#include "policy/fit/fit.h"
#include "probe/machine/settings.h"

/* Mildest first. */
enum rescue_method {
    RESCUE_NONE,
    RESCUE_UNPACK,   /* the fitting cubin, without the compression that the driver cannot read */
    RESCUE_PTX,      /* the fitting PTX, in place of a cubin */
    RESCUE_VERSION,  /* the same with a lower .version */
    RESCUE_PTXAS,    /* the same, unedited, compiled by a ptxas on the machine */
    RESCUE_RETARGET, /* PTX for a later GPU, with a lower .target */
};

const char *rescue_method_name(enum rescue_method method);

enum refusal {
    REFUSAL_NONE,
    REFUSAL_NO_PTX,
    REFUSAL_SUFFIX,
    REFUSAL_RELOCATABLE,
    REFUSAL_DEVICE_LAUNCH,
    REFUSAL_JIT_DISABLED,
    REFUSAL_JIT_FORCED,
    REFUSAL_LINK_INPUT,    /* the original ptxVersion could not be kept through a link */
    REFUSAL_NATIVE_BESIDE, /* ALLOW_REPLACE would permit it */
    REFUSAL_MIXED_FILE,
    REFUSAL_MIXED_GPUS,
    REFUSAL_UNREADABLE,
    REFUSAL_COMPILER,
    REFUSAL_NOTHING_SAVED,
    REFUSAL_UNNAMED_LAUNCHES,
    REFUSAL_COUNT,
};

/* With neither a method nor a refusal, the unit needs no rescue. */
struct rescue_plan {
    enum rescue_method method;
    enum refusal refusal;
    enum cause cause;
    const struct image *image; /* to start from */
    unsigned isa;              /* to write */
    bool changes_virtual_arch; /* from what the driver would have run, had it been able */
};

/* From the headers, and from whatever has been inspected. */
struct rescue_plan rescue_plan(const struct unit *unit, const struct device *device);

/*
 * CUB and Thrust ask one kernel for its virtual architecture and choose all launch shapes in a
 * host file by the answer, so all of a file's units must end up with the same one.
 */
#define VIRTUAL_ARCH_LIMIT 256
struct arch_counts {
    unsigned needy[VIRTUAL_ARCH_LIMIT];    /* units to rescue, by the PTX that they would use */
    unsigned native[VIRTUAL_ARCH_LIMIT];   /* units with kernels that run as they are */
    unsigned coverage[VIRTUAL_ARCH_LIMIT]; /* of those, how many have or could have this one */
    unsigned native_total;
};

void arch_counts_add(struct arch_counts *counts, struct unit *unit, const struct device *device);

/*
 * The plan for a unit of the file that `counts` describes. It may replace a unit that would have
 * loaded. `counted_as_native` is for a cubin that the driver refused against all evidence.
 */
struct rescue_plan rescue_plan_in_file(const struct unit *unit, const struct device *device,
                                       const struct arch_counts *counts, bool counted_as_native,
                                       unsigned allowances);
