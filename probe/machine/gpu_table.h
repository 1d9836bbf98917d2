/* The table of GPU models. */
#pragma once

#include <stddef.h>

struct gpu_series {
    unsigned arch;
    const char *brand;
    const char *models; /* separated by ", " */
};

const struct gpu_series *gpu_series_all(size_t *count_ret);
