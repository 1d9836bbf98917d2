/* Which of PyTorch's official wheels covers a GPU and a driver. Only ever used to suggest one. */
#pragma once

#include "probe/machine/device.h"
#include "probe/package/package.h"

/* The newest release that the table was checked against. */
#define WHEELS_LAST_RELEASE VERSION(2, 14)

struct wheel {
    unsigned release;  /* of torch */
    unsigned cuda;     /* 12.6 is the variant cu126 */
    bool same_release; /* as is installed */
    bool unchecked;    /* what is installed is newer than the table */
};

struct wheel_need {
    const struct device *devices; /* all must be covered; may be none */
    size_t device_count;
    unsigned driver; /* 0 if not known */
};

/* Whether the table has the installed wheel, and says that it covers the device. */
bool wheel_covers(const struct package *installed, const struct device *device);

/*
 * Another wheel that meets the need: one that the driver can run if there is any, and of the
 * nearest release. False also for packages that the table is not about.
 */
bool wheel_choose(const struct package *installed, const struct wheel_need *need,
                  struct wheel *ret);
