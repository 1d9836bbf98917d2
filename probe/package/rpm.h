/* The RPM database, in its SQLite, Berkeley DB and ndb forms, read without their libraries. */
#pragma once

#include "probe/package/package_name.h"

/* The package in the system at `root` ("" for this one) that owns the absolute `path`. */
bool rpm_find(const char *root, const char *path, struct package *ret);
