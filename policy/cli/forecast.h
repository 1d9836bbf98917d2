/* What KIMG_POLICY=jit would make of a file, found with the same steps that the shim takes. */
#pragma once

#include "policy/rescue/compile.h"
#include "probe/machine/ptxas.h"

/* One GPU's settings. It is only read, so threads can share it. */
struct forecaster {
    const struct device *device;
    struct ptxas ptxas; /* no path if none was found */
    unsigned allowances;
    bool ptx_only; /* take every unit as if none of its cubins fitted */
};

/* Looks for a ptxas, and reads KIMG_JIT_ALLOW. */
void forecaster_init(const struct device *device, bool ptx_only, struct forecaster *ret);
void forecaster_deinit(struct forecaster *forecaster);

/* Kernels that are lost for one reason: their unit's refusal, or else their own obstacle. */
struct loss_count {
    enum refusal refusal;
    struct loss_reason obstacle;
    size_t kernels;
};

/* Counts only the kernels of units that would not load by themselves. */
struct forecast {
    size_t kernels, saved;
    size_t saved_if_allowed;   /* with warp-sync and empty allowed too */
    bool checked;              /* by a compiler; if not, `saved` is an upper bound */
    struct loss_count *losses; /* commonest first */
    size_t loss_count;
};

void forecast_init(const struct source *file, const struct forecaster *forecaster,
                   struct forecast *ret);
void forecast_deinit(struct forecast *forecast);
