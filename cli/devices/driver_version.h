/* This module reads a driver's version as people write it, and says which CUDA that supports. */
#pragma once

#include <limits.h>
#include <stdbool.h>

struct written_driver {
    unsigned cuda;   /* from "12.2" or "cuda 12020"; see VERSION */
    unsigned branch; /* from "535.104.05" or "r535" */
};

/* Sets one member. Returns false unless all of `text` is one version; "535,580" is two. */
bool written_driver_read(const char *text, struct written_driver *ret);

/* This stands for a driver whose version is not known, and so rules nothing out. */
#define DRIVER_ANY UINT_MAX

/*
 * Returns the newest CUDA that a driver supports. Returns DRIVER_ANY for a branch that is newer
 * than the tables, and 0 for one that is older.
 */
unsigned driver_version_of(struct written_driver driver);
