/* Which image the driver picks for a device, and whether it can load it. See docs/fit.md. */
#pragma once

#include "policy/tables/causes.h"
#include "probe/code/unit.h"
#include "probe/machine/device.h"

/* This release first wrote concatenated entries. NVIDIA does not say which drivers read them. */
#define FIRST_WITH_CONCATENATION VERSION(13, 4)

/* Comparisons rely on the order of the groups. */
enum fit {
    /* In these cases the image loads, or probably does. */
    FIT_YES,
    FIT_PROBABLY,     /* Only some releases of NVIDIA's tools accept it. */
    FIT_CONCATENATED, /* It fits if the driver reads concatenated entries, which it predates. */
    FIT_NEW_ISA,      /* The PTX and the driver are both newer than the tables. */
    /* No rule covers this kind of image, or the toolkit that made it. */
    FIT_UNKNOWN,
    /* In these cases the architecture is right, and something else is wrong. */
    MISFIT_DAMAGED,
    MISFIT_ISA,
    MISFIT_TOOLKIT,
    MISFIT_ZSTD,
    MISFIT_JIT_DISABLED,
    MISFIT_JIT_FORCED,
    /* In these cases the architecture is wrong. */
    MISFIT_SUFFIX,
    MISFIT_TEGRA,
    MISFIT_ABOVE, /* built for a later GPU */
    MISFIT_BELOW, /* built for an earlier generation */
    MISFIT_LTO,
};

static inline bool fit_loads(enum fit fit)
{
    return fit < FIT_UNKNOWN;
}

/* The rules about driver versions apply only if the device's driver is known. */
enum fit fit_image(const struct image *image, const struct device *device);

struct unit_fit {
    enum cause cause;          /* CAUSE_NONE if nothing is known to be wrong */
    bool certain;              /* false if it rests on a doubtful rule or an unreadable image */
    const struct unit *unit;   /* the unit itself, or the part of it that cannot be relinked */
    const struct image *image; /* the one that the driver picks; NULL if none, or if it relinks */
    bool unjudged;             /* No image is known to load, but one that no rule covers may. */
};

/* Judges the unit by its headers and by any images that have been inspected already. */
struct unit_fit fit_unit(const struct unit *unit, const struct device *device);

/* First unpacks the image that the driver picks, which reveals damage and too new a toolkit. */
struct unit_fit fit_unit_inspecting(struct unit *unit, const struct device *device);

/* Whether every image has an `a` or `f` suffix. */
bool unit_is_arch_specific(const struct unit *unit);

size_t unit_count_images(const struct unit *unit, enum image_kind kind);
