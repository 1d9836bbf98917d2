/* This table gives the architecture of each known GPU model. gpu_names.h searches it. */
#pragma once

#include <stddef.h>

struct gpu_series {
    unsigned arch;
    const char *brand;
    const char *models; /* separated by ", " */
};

/* Returns the table, which is in rising order of architecture. */
extern const struct gpu_series gpu_table[];
extern const size_t gpu_table_count;
