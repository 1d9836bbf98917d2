/*
 * Decides whether and how a unit that the driver would refuse can be made to load. The shim and
 * `kimg check --jit` both plan through rescue_plan_for. See docs/rescue.md.
 */
#pragma once

#include "policy/fit/host_fit.h"
#include "probe/machine/settings.h"

/* The methods are listed from the mildest to the most invasive. */
enum rescue_method {
    RESCUE_NONE,
    RESCUE_UNPACK,   /* the fitting cubin, without the compression that the driver cannot read */
    RESCUE_PTX,      /* the fitting PTX, in place of a cubin */
    RESCUE_VERSION,  /* the fitting PTX, with a lower .version */
    RESCUE_PTXAS,    /* the fitting PTX, compiled unedited by a ptxas on the machine */
    RESCUE_RETARGET, /* PTX for a later GPU, with a lower .target */
};

const char *rescue_method_name(enum rescue_method method);

/* A refusal is the reason why a whole unit is not rescued. */
enum refusal {
    REFUSAL_NONE,
    REFUSAL_NO_PTX,
    REFUSAL_SUFFIX,
    REFUSAL_RELOCATABLE,
    REFUSAL_DEVICE_LAUNCH,
    REFUSAL_JIT_DISABLED,
    REFUSAL_JIT_FORCED,
    /* These two are the same, but come from CUDA_DISABLE_JIT and CUDA_FORCE_JIT. */
    REFUSAL_ALL_JIT_DISABLED,
    REFUSAL_ALL_JIT_FORCED,
    REFUSAL_LINK_INPUT,    /* The original ptxVersion could not be kept through a link. */
    REFUSAL_NATIVE_BESIDE, /* Other code in the file fits. ALLOW_REPLACE lifts this refusal. */
    REFUSAL_MIXED_FILE,
    REFUSAL_MIXED_GPUS,
    REFUSAL_UNREADABLE,
    REFUSAL_COMPILER,
    REFUSAL_NOTHING_SAVED,
    REFUSAL_UNNAMED_LAUNCHES,
    REFUSAL_COUNT,
};

/* A loss is the reason why one kernel of a rescued unit must not run. */
enum loss_kind {
    LOSS_NONE,
    LOSS_REJECTED,   /* The compiler rejects the kernel. */
    LOSS_PARAMETERS, /* It has more parameters than GPUs before sm_70 take. */
    LOSS_WARP_SYNC,  /* It may depend on independent thread scheduling; see ALLOW_WARP_SYNC. */
    LOSS_EMPTY,      /* It does nothing, so it may have been compiled out; see ALLOW_EMPTY. */
    LOSS_PRINT_ONLY, /* It only prints, as a stub for an unsupported GPU does. */
};

struct loss_reason {
    enum loss_kind kind;
    char instruction[64];
    char message[128]; /* what the compiler said */
};

/* A plan with neither a method nor a refusal says that the unit needs no rescue. */
struct rescue_plan {
    enum rescue_method method;
    enum refusal refusal;
    enum cause cause;
    const struct image *image; /* the image to start from */
    unsigned isa;              /* the PTX version to write */
    bool changes_virtual_arch; /* The code differs in __CUDA_ARCH__ from what the driver picks. */
};

/* Returns the plan with a refusal in place of its method. */
struct rescue_plan rescue_refuse(struct rescue_plan plan, enum refusal refusal);

/* Plans for a unit by itself, from its headers and from any images that have been inspected. */
struct rescue_plan rescue_plan(const struct unit *unit, const struct device *device);

/*
 * CUB and Thrust ask one kernel for its virtual architecture, and choose all launch shapes in a
 * host file by the answer. So all of a file's units must end up with the same one. These are the
 * numbers of units in a file, by virtual architecture.
 */
#define VIRTUAL_ARCH_LIMIT 256
struct arch_counts {
    unsigned to_rescue[VIRTUAL_ARCH_LIMIT]; /* by the PTX that their rescue would use */
    unsigned native[VIRTUAL_ARCH_LIMIT];    /* those with kernels that run as they are */
    unsigned coverage[VIRTUAL_ARCH_LIMIT];  /* the native ones that have or could have this one */
    unsigned native_total;
    bool has_link_inputs; /* Relocatable units lie beside these. */
};

void arch_counts_add(struct arch_counts *counts, struct unit *unit, const struct device *device);

/* Counts the units that a host file registers. Returns false if it could not be read whole. */
bool arch_counts_of_file(const struct source *file, const struct device *device,
                         struct arch_counts *ret);

/*
 * Plans for a unit of the file that `counts` describes, and may replace a unit that would have
 * loaded. `counted_as_native` is for a cubin that the driver refused although it seems to fit.
 */
struct rescue_plan rescue_plan_in_file(const struct unit *unit, const struct device *device,
                                       const struct arch_counts *counts, bool counted_as_native,
                                       unsigned allowances);

/* A unit, with all that its plan depends on apart from the GPU. */
struct plan_request {
    struct unit *unit;
    struct host_file host;
    /* It gets `host.file`, and returns NULL if that cannot be read. It is called only if needed. */
    const struct arch_counts *(*arch_counts)(const void *file, const struct device *device);
    unsigned allowances;
    bool for_link;
    bool cubin_refused; /* The driver has refused a cubin that fits by the rules. */
};

/* Inspects the unit and plans for it, taking the rest of its host file into account. */
struct rescue_plan rescue_plan_for(const struct plan_request *request, const struct device *device);
