/* CUDA releases and the architectures they know. All versions are encoded as in probe/code/image.h.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct release {
    unsigned cuda;
    unsigned isa;    /* the newest PTX that it reads and writes */
    char driver[12]; /* the first Linux driver that supports it; only the branch if unreleased */
};

struct arch_facts {
    unsigned number;
    unsigned first_cuda;  /* the first toolkit that can target it; 0 if before the table */
    unsigned last_cuda;   /* the last, or 0 if the newest still can */
    bool tegra;           /* shares no cubins with other parts of its generation */
    unsigned last_driver; /* the CUDA of the last driver branch that runs it, or 0 */
};

/* Oldest first. */
const struct release *releases_all(size_t *count_ret);

/* These return NULL for what the tables do not reach. */
const struct release *release_of_cuda(unsigned cuda);
const struct release *release_first_with_isa(unsigned isa);
const struct release *release_of_driver(const char *driver); /* "535.104.05" gives 12.2 */
const struct arch_facts *arch_facts_of(unsigned number);

/* The newest toolkit whose cubins a driver for `cuda` loads; 0 if none in the table is too new. */
unsigned release_newest_toolkit_for(unsigned cuda);
