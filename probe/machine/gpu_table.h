/* The table of GPU models. */
#pragma once

#include <stddef.h>

struct gpu_series {
    unsigned arch;
    char brand[8];
    const char *models; /* separated by ", " */
};

const struct gpu_series *gpu_series_all(size_t *count_ret);
