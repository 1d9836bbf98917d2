/* PyTorch's official wheels and the GPUs that they cover. This serves remedies, never verdicts. */
#pragma once

#include "probe/machine/device.h"
#include "probe/package/package.h"

/* This is the newest release that the table was checked against. */
#define WHEELS_LAST_RELEASE VERSION(2, 16)

struct wheel {
    unsigned release;  /* the version of torch */
    unsigned cuda;     /* 12.6 is the variant cu126. */
    bool same_release; /* It is another variant of the installed release. */
};

/* Whether the table has the installed wheel, and says that it covers the device. */
bool wheel_covers(const struct package *installed, const struct device *device);

/*
 * Finds up to `limit` other wheels that cover all the devices, each of another index. It prefers
 * one that the driver (0 if not known) can run, and then the nearest release. Returns their number,
 * which is 0 if the package is not a wheel of torch.
 */
size_t wheels_choose(const struct package *installed, const struct device *devices, size_t count,
                     unsigned driver, struct wheel *ret, size_t limit);

static inline bool wheel_choose(const struct package *installed, const struct device *devices,
                                size_t count, unsigned driver, struct wheel *ret)
{
    return wheels_choose(installed, devices, count, driver, ret, 1);
}

/* Whether PyTorch's index has builds of this package that go with each of its wheels. */
bool wheel_index_has(const char *name);
