/* This table gives the architecture of each known GPU model. gpu_names.h searches it. */
#pragma once

#include <stddef.h>

struct gpu_series {
    unsigned arch;
    const char *brand;
    const char *models; /* separated by ", " */
};

/* Returns the table, which is in rising order of architecture. */
const struct gpu_series *gpu_series_all(size_t *count_ret);
