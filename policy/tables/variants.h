/* Packages that are published under one name for each major release of CUDA. */
#pragma once

#include "probe/machine/device.h"

struct variant {
    const char *family; /* Variants of one family take each other's place. */
    unsigned cuda;      /* the major release */
    const char *name;
    const char *extra;         /* the one that brings CUDA's libraries, or NULL */
    const char *comes_with;    /* the variant that requires this one, or NULL */
    const char *before_turing; /* a limit that the extra needs for older GPUs, or NULL */
    bool keeps_release;        /* Its release has to match that of other packages. */
    bool is_narrow;            /* Its builds leave out GPUs that their CUDA can target. */
};

extern const struct variant cuda_variants[];
extern const size_t cuda_variant_count;

/* Returns the row of a package, whose name may be spelt in any way that pip accepts; or NULL. */
const struct variant *variant_of(const char *name);

/* Whether that CUDA can target every device, and their drivers, where known, can run it. */
bool variant_may_fit(const struct variant *variant, const struct device *devices, size_t count);

/* Returns the other variant with the nearest CUDA that may fit, or NULL. */
const struct variant *variant_instead_of(const struct variant *variant,
                                         const struct device *devices, size_t count);
